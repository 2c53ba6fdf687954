#include "record/rotation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/thread.h"

#define NAME_DATE "jitsight-%Y%m%dT%H%M%S."
#define NO_ROOM "the disk limit was reached before it could be sent; raise --max-disk"

enum {
	MS_PER_S = 1000,
	BLOCK_SIZE = 4096,
	// As parts of the limit: the size at which a period ends early, and the room kept for the next flush.
	LARGEST_RECORDING_PART = 8,
	HEADROOM_PART = 4,
};

enum state { OPEN, UNSENT, KEPT, STATE_COUNT };

static const char *const suffixes[STATE_COUNT] = { ".open", ".unsent.rec", ".rec" };

struct rotated_file {
	uint64_t wall_ms; // Its name.
	enum state state;
	uint64_t size;
	int fd; // While it is open.
	bool lent;
};

struct rotation {
	struct recording_output output;
	struct rotation_options options;
	int folder_fd, news_fd;
	pthread_mutex_t lock; // Of what follows.
	VEC(struct rotated_file) entries; // Oldest first.
	struct rotation_totals totals;
};

struct name {
	char text[64];
};

static struct name name_of(uint64_t wall_ms, enum state state)
{
	struct name name;
	struct tm date;
	size_t length = strftime(name.text, sizeof(name.text), NAME_DATE,
				 gmtime_r(&(time_t){ (time_t)(wall_ms / MS_PER_S) }, &date));
	snprintf(name.text + length, sizeof(name.text) - length, "%03uZ%s", (unsigned)(wall_ms % MS_PER_S),
		 suffixes[state]);
	return name;
}

/* Only a name that we could have given is ours to delete. */
static bool parse_name(const char *text, struct rotated_file *entry)
{
	struct tm date = { 0 };
	const char *rest = strptime(text, NAME_DATE, &date);
	if (!rest || date.tm_year < 70)
		return false;
	entry->wall_ms = (uint64_t)timegm(&date) * MS_PER_S + strtoul(rest, NULL, 10) % MS_PER_S;
	for (entry->state = 0; entry->state < STATE_COUNT; entry->state++) {
		if (strcmp(name_of(entry->wall_ms, entry->state).text, text) == 0)
			return true;
	}
	return false;
}

static uint64_t disk_size(const struct stat *status)
{
	return roundup((uint64_t)status->st_size + 1, BLOCK_SIZE);
}

static void change_state(struct rotation *rotation, struct rotated_file *entry, enum state state)
{
	struct name old = name_of(entry->wall_ms, entry->state), new = name_of(entry->wall_ms, state);
	if (renameat(rotation->folder_fd, old.text, rotation->folder_fd, new.text) != 0 && errno != ENOENT)
		rotation->options.say("cannot rename %s/%s: %m", rotation->options.folder, old.text);
	entry->state = state;
}

static void finish(struct rotation *rotation, struct rotated_file *entry)
{
	fd_close(&entry->fd);
	change_state(rotation, entry, rotation->options.spools ? UNSENT : KEPT);
	wakeup_signal(rotation->news_fd);
}

/* Call it without the lock, since standard error may block. */
static void report_drop(const struct rotation *rotation, const char *name, const char *reason, uint64_t total)
{
	rotation->options.say("push: dropped %s (%" PRIu64 " so far): %s", name, total, reason);
}

/* @return How large the newest recording is. */
static uint64_t make_room(struct rotation *rotation)
{
	pthread_mutex_lock(&rotation->lock);
	uint64_t used = 0, newest = 0, dropped_before = rotation->totals.dropped;
	vec_for_each(entry, &rotation->entries) {
		struct stat status;
		if (entry->state == OPEN && fstat(entry->fd, &status) == 0)
			entry->size = disk_size(&status);
		used += newest = entry->size;
	}

	uint64_t allowed = rotation->options.max_bytes - rotation->options.max_bytes / HEADROOM_PART;
	size_t gone = 0;
	struct name dropped_name = { "" };
	for (; gone < rotation->entries.count && used > allowed; gone++) {
		const struct rotated_file *entry = &rotation->entries.items[gone];
		if (entry->state == OPEN)
			break;
		unlinkat(rotation->folder_fd, name_of(entry->wall_ms, entry->state).text, 0);
		used -= entry->size;
		rotation->totals.deleted++;
		if (entry->state == UNSENT && !entry->lent && rotation->options.spools) {
			rotation->totals.dropped++;
			dropped_name = name_of(entry->wall_ms, UNSENT);
		}
	}
	if (gone)
		(void)vec_splice(&rotation->entries, 0, gone, 0);
	uint64_t dropped = rotation->totals.dropped;
	pthread_mutex_unlock(&rotation->lock);

	if (dropped > dropped_before)
		report_drop(rotation, dropped_name.text, NO_ROOM, dropped);
	return newest;
}

/* The clock may have been set back. */
static uint64_t unused_time(const struct rotation *rotation)
{
	uint64_t wall_ms = clock_wall_ns() / NS_PER_MS;
	for (enum state state = 0; state < STATE_COUNT;) {
		bool taken = faccessat(rotation->folder_fd, name_of(wall_ms, state).text, F_OK, 0) == 0;
		wall_ms += taken;
		state = taken ? 0 : state + 1;
	}
	return wall_ms;
}

static struct error *begin(struct recording_output *output, struct output_file *file_out)
{
	struct rotation *rotation = container_of(output, struct rotation, output);
	struct rotated_file entry = { unused_time(rotation), OPEN };
	entry.fd = openat(rotation->folder_fd, name_of(entry.wall_ms, OPEN).text,
			  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (entry.fd < 0)
		return error_from_errno(errno, "cannot create a recording in %s", rotation->options.folder);

	pthread_mutex_lock(&rotation->lock);
	vec_push(&rotation->entries, entry);
	pthread_mutex_unlock(&rotation->lock);
	make_room(rotation);
	*file_out = (struct output_file){ entry.fd, -1, rotation->options.folder };
	return NULL;
}

static struct error *end(struct recording_output *output)
{
	struct rotation *rotation = container_of(output, struct rotation, output);
	make_room(rotation);
	pthread_mutex_lock(&rotation->lock);
	finish(rotation,
	       &rotation->entries
			.items[vec_partition_point(&rotation->entries, entry, entry->state != OPEN)]);
	rotation->totals.written++;
	pthread_mutex_unlock(&rotation->lock);
	return NULL;
}

static bool is_full(struct recording_output *output)
{
	struct rotation *rotation = container_of(output, struct rotation, output);
	return make_room(rotation) > rotation->options.max_bytes / LARGEST_RECORDING_PART;
}

static void warn(struct recording_output *output, const char *text)
{
	container_of(output, struct rotation, output)->options.say("warning: %s", text);
}

static int oldest_first(const void *a, const void *b)
{
	return COMPARE(((const struct rotated_file *)a)->wall_ms, ((const struct rotated_file *)b)->wall_ms);
}

/* A file that is still open was cut short, and is valid as far as it goes. */
static struct error *adopt_recordings(struct rotation *rotation)
{
	DIR *folder = opendir(rotation->options.folder);
	if (!folder)
		return error_from_errno(errno, "cannot list %s", rotation->options.folder);
	for (const struct dirent *item; (item = readdir(folder));) {
		struct rotated_file entry = { .fd = -1 };
		struct stat status;
		if (!parse_name(item->d_name, &entry) ||
		    fstatat(rotation->folder_fd, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode) || status.st_uid != geteuid())
			continue;
		entry.size = disk_size(&status);
		vec_push(&rotation->entries, entry);
	}
	closedir(folder);

	vec_sort(&rotation->entries, oldest_first);
	vec_for_each(entry, &rotation->entries) {
		if (entry->state == OPEN)
			finish(rotation, entry);
	}
	return NULL;
}

struct error *rotation_open(const struct rotation_options *options, struct rotation **rotation_out)
{
	const char *folder = options->folder;
	if (mkdir(folder, 0700) != 0 && errno != EEXIST)
		return error_from_errno(errno, "cannot make the folder %s", folder);
	AUTO_FD fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 && errno == ENOTDIR)
		return error_new(ERROR_USAGE, "%s is a file; with --rotate or --push, -o names a folder",
				 folder);
	if (fd < 0)
		return error_from_errno(errno, "cannot open the folder %s", folder);
	if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_new(ERROR_SYSTEM,
				 "another jitsight is recording into %s; choose another folder with -o",
				 folder);

	SCOPED(rotation) rotation = NEW(struct rotation);
	*rotation = (struct rotation){ { begin, end, is_full, warn },
				       *options,
				       fd_take(&fd),
				       wakeup_create(),
				       PTHREAD_MUTEX_INITIALIZER };
	TRY(adopt_recordings(rotation));
	*rotation_out = TAKE(rotation);
	return NULL;
}

void rotation_destroy(struct rotation *rotation)
{
	vec_for_each(entry, &rotation->entries)
		fd_close(&entry->fd);
	vec_free(&rotation->entries);
	fd_close(&rotation->folder_fd);
	fd_close(&rotation->news_fd);
	free(rotation);
}

struct recording_output *rotation_output(struct rotation *rotation)
{
	return &rotation->output;
}

struct rotation_totals rotation_totals(struct rotation *rotation)
{
	pthread_mutex_lock(&rotation->lock);
	struct rotation_totals totals = rotation->totals;
	vec_for_each(entry, &rotation->entries)
		totals.waiting += entry->state == UNSENT;
	pthread_mutex_unlock(&rotation->lock);
	return totals;
}

int rotation_news_fd(const struct rotation *rotation)
{
	return rotation->news_fd;
}

bool rotation_lend(struct rotation *rotation, struct rotation_loan *loan_out)
{
	bool found = false;
	pthread_mutex_lock(&rotation->lock);
	vec_for_each(entry, &rotation->entries) {
		if (entry->state != UNSENT)
			continue;
		struct name name = name_of(entry->wall_ms, UNSENT);
		*loan_out = (struct rotation_loan){ rooted_open(rotation->folder_fd, name.text),
						    xstrdup(name.text) };
		found = entry->lent = true;
		break;
	}
	pthread_mutex_unlock(&rotation->lock);
	return found;
}

void rotation_return(struct rotation *rotation, struct rotation_loan *loan, enum loan_outcome outcome,
		     const char *reason)
{
	pthread_mutex_lock(&rotation->lock);
	bool remains = false;
	vec_for_each(entry, &rotation->entries) {
		if (entry->lent && outcome != LOAN_RETRY)
			change_state(rotation, entry, KEPT);
		remains |= entry->lent;
		entry->lent = false;
	}
	bool is_dropped = outcome == LOAN_DROPPED || (outcome == LOAN_RETRY && !remains);
	rotation->totals.sent += outcome == LOAN_SENT;
	uint64_t dropped = rotation->totals.dropped += is_dropped;
	pthread_mutex_unlock(&rotation->lock);

	if (is_dropped)
		report_drop(rotation, loan->name, outcome == LOAN_DROPPED ? reason : NO_ROOM, dropped);
	fd_close(&loan->fd);
	free(TAKE(loan->name));
}
