#include "os/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum { MAX_FILE_SIZE = 16 << 20, STAT_START_TIME_FIELD = 22 };

static void list_numbers(const char *folder, struct pid_list *out)
{
	out->count = 0;
	DIR *dir = opendir(folder);
	if (!dir)
		return;
	uint64_t number;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (text_to_u64(entry->d_name, &number))
			vec_push(out, (pid_t)number);
	}
	closedir(dir);
}

void proc_list_threads(pid_t pid, struct pid_list *tids_out)
{
	AUTO_FREE char *folder = xasprintf("/proc/%d/task", pid);
	list_numbers(folder, tids_out);
}

size_t proc_count_threads(pid_t pid)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(pid, &tids);
	return tids.count;
}

pid_t proc_newest_pid(void)
{
	AUTO_FREE char *text = file_read_text("/proc/loadavg");
	const char *last = text ? strrchr(text, ' ') : NULL;
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool proc_pid_is_between(pid_t pid, pid_t first, pid_t newest)
{
	return newest + 1 < first ? pid >= first || pid <= newest : pid >= first && pid <= newest;
}

void proc_list_processes(struct pid_list *pids_out)
{
	list_numbers("/proc", pids_out);
}

/* Every process with a pid from @p first up to the newest. */
static void list_since(pid_t first, struct pid_list *pids_out)
{
	proc_list_processes(pids_out);
	pid_t newest = proc_newest_pid();
	size_t kept = 0;
	vec_for_each(pid, pids_out) {
		if (proc_pid_is_between(*pid, first, newest))
			pids_out->items[kept++] = *pid;
	}
	pids_out->count = kept;
}

static bool lists(const struct pid_list *list, pid_t pid)
{
	vec_for_each(other, list) {
		if (*other == pid)
			return true;
	}
	return false;
}

void proc_add_new_children(struct pid_list *family, pid_t first)
{
	AUTO_FREE struct pid_list born = { 0 };
	list_since(first, &born);
	vec_for_each(pid, &born) {
		if (!lists(family, *pid) && lists(family, proc_parent(*pid)))
			vec_push(family, *pid);
	}
}

/* The @p column th number after @p key, or the last one if there are fewer. */
static long status_number(const char *status, const char *key, unsigned column)
{
	const char *at = strstr(status, key);
	long number = 0;
	for (at = at ? at + strlen(key) : ""; *at == '\t' && column--;) {
		char *end;
		number = strtol(at, &end, 10);
		at = end;
	}
	return number;
}

static uint64_t status_signals(const char *status, const char *key)
{
	const char *at = strstr(status, key);
	return at ? strtoull(at + strlen(key), NULL, 16) : 0;
}

bool proc_read_status(pid_t pid, struct proc_status *status_out)
{
	AUTO_FREE char *text = file_read_text("/proc/%d/status", pid);
	const char *state = text ? strstr(text, "\nState:\t") : NULL;
	if (!state)
		return false;
	*status_out = (struct proc_status){
		.tgid = (pid_t)status_number(text, "\nTgid:", 1),
		.parent = (pid_t)status_number(text, "\nPPid:", 1),
		.own_pid = (pid_t)status_number(text, "\nNStgid:", UINT_MAX) ?: pid,
		.own_tid = (pid_t)status_number(text, "\nNSpid:", UINT_MAX) ?: pid,
		.uid = (uid_t)status_number(text, "\nUid:", 2),
		.gid = (gid_t)status_number(text, "\nGid:", 2),
		.state = state[strlen("\nState:\t")],
		.ignored_signals = status_signals(state, "\nSigIgn:"),
		.caught_signals = status_signals(state, "\nSigCgt:"),
		.pending_signals = status_signals(state, "\nShdPnd:"),
	};
	return true;
}

pid_t proc_parent(pid_t pid)
{
	struct proc_status status;
	return proc_read_status(pid, &status) ? status.parent : 0;
}

static bool stat_executable(pid_t pid, struct stat *status_out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/exe", pid);
	return stat(path, status_out) == 0;
}

bool proc_runs_same_file(pid_t pid, pid_t other)
{
	struct stat ours, theirs;
	if (stat_executable(pid, &ours) && stat_executable(other, &theirs))
		return ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
	AUTO_FREE char *name = proc_thread_name(pid, pid), *other_name = proc_thread_name(other, other);
	return name && other_name && strcmp(name, other_name) == 0;
}

bool proc_exists(pid_t pid)
{
	return kill(pid, 0) == 0 || errno != ESRCH;
}

bool proc_is_running(pid_t pid)
{
	struct proc_status status;
	return proc_read_status(pid, &status) && (status.state != 'Z' || proc_count_threads(pid) > 1);
}

pid_t proc_living_thread(pid_t pid)
{
	struct proc_status status;
	AUTO_FREE struct pid_list tids = { 0 };
	if (proc_read_status(pid, &status) && status.state == 'Z')
		proc_list_threads(pid, &tids);
	return tids.count > 1 ? tids.items[1] : pid;
}

struct error *proc_find_process(pid_t id, pid_t *pid_out)
{
	struct proc_status status;
	if (!proc_read_status(id, &status))
		return error_new(ERROR_NOT_FOUND, "there is no running process %d; check the pid with ps",
				 id);
	if (!proc_is_running(id))
		return error_new(ERROR_NOT_FOUND,
				 "process %d has exited, and is a zombie until its parent, %d, collects it; "
				 "choose a live one",
				 id, status.parent);
	*pid_out = status.tgid;
	return NULL;
}

uint64_t proc_start_ticks(pid_t pid)
{
	// The second field is the name, which may hold anything.
	AUTO_FREE char *text = file_read_text("/proc/%d/stat", pid);
	const char *at = text ? strrchr(text, ')') : NULL;
	for (int field = 2; at && field < STAT_START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t proc_start_wall_ns(pid_t pid)
{
	uint64_t since_boot_ns = proc_start_ticks(pid) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	return since_boot_ns ? clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME) + since_boot_ns : 0;
}

char *proc_find_open_file(pid_t pid, const char *pattern, int *number_out)
{
	AUTO_FREE char *folder = xasprintf("/proc/%d/fd", pid);
	AUTO_FREE struct pid_list numbers = { 0 };
	list_numbers(folder, &numbers);
	vec_for_each(number, &numbers) {
		AUTO_FREE char *link = xasprintf("%s/%d", folder, *number);
		char path[PATH_MAX];
		path[MAX(readlink(link, path, sizeof(path) - 1), 0)] = '\0';
		if (fnmatch(pattern, path, 0) != 0)
			continue;
		if (number_out)
			*number_out = *number;
		return xstrdup(path);
	}
	return NULL;
}

char *proc_thread_name(pid_t pid, pid_t tid)
{
	char *name = file_read_text("/proc/%d/task/%d/comm", pid, tid);
	if (name && text_ends_with(name, "\n"))
		name[strlen(name) - 1] = '\0';
	return name;
}

bool proc_read_file(pid_t pid, const char *name, struct buffer *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && fd_read_all(fd, MAX_FILE_SIZE, out) == 0;
}

char *proc_command_line(pid_t pid)
{
	AUTO_BUFFER line = { 0 };
	if (!proc_read_file(pid, "cmdline", &line))
		return NULL;
	while (line.count && !*vec_last(&line))
		line.count--;
	vec_for_each(c, &line)
		*c = *c ?: ' ';
	return xstrdup(buffer_text(&line));
}

bool proc_visit_mappings(pid_t pid,
			 void (*visit)(void *context, const struct mmap_event *mapping, bool executable),
			 void *context)
{
	AUTO_FREE char *text = file_read_text("/proc/%d/maps", pid);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		struct mmap_event mapping = { 0 };
		uint64_t end;
		char access[5];
		unsigned major, minor;
		int path_at = 0;
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
			   &mapping.start, &end, access, &mapping.file_offset, &major, &minor, &mapping.inode,
			   &path_at) != 7)
			continue;
		mapping.size = end - mapping.start;
		mapping.device = makedev(major, minor);
		mapping.path = line + path_at;
		visit(context, &mapping, strchr(access, 'x'));
	}
	return text;
}
