#include "runtime/common/tail_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "os/proc.h"

enum { READ_SIZE = 256 * 1024, MAX_HOLE_READ = 4 * READ_SIZE };

/* Anyone can create /tmp/perf-PID.map, and so put names in another user's profile. */
static bool is_trusted_owner(const struct process *process, uid_t owner)
{
	struct proc_status status;
	return !process->live || owner == 0 || owner == process->uid ||
	       (proc_read_status(process->pid, &status) && owner == status.uid);
}

bool tail_file_open(struct tail_file *file, struct target *target, int fd, const char *path)
{
	AUTO_FD guarded = fd;
	struct stat status;
	if (fstat(fd, &status) != 0 || !is_trusted_owner(target->process, status.st_uid)) {
		target_note(target, NOTE_WARNING,
			    "%s belongs to another user than the process, so it was not used; remove it",
			    path);
		return false;
	}
	fd_close(&file->fd);
	file->fd = fd_take(&guarded);
	file->timeless = !target->process->live;
	file->budget.target = target;
	tail_file_skip_to(file, 0);
	return true;
}

void tail_file_skip_to(struct tail_file *file, uint64_t offset)
{
	size_t wanted = MIN(offset, sizeof(file->tail));
	file->offset = offset;
	file->unparsed.count = 0;
	file->tail_size = fd_read_at(file->fd, file->tail, wanted, offset - wanted);
}

void tail_file_date_read(struct tail_file *file)
{
	file->absent_ns = file->timeless ? 0 : file->looked_ns;
	file->present_ns = file->timeless ? CLAIM_NO_TIME : clock_now_ns();
}

/* A hole holds no announcement, and a terabyte of one costs its maker nothing. */
static void skip_hole(struct tail_file *file)
{
	off_t data = lseek(file->fd, (off_t)file->offset, SEEK_DATA);
	if (data < 0 && errno == ENXIO)
		data = lseek(file->fd, 0, SEEK_END);
	if (data > 0 && (uint64_t)data > file->offset + MAX_HOLE_READ)
		tail_file_skip_to(file, (uint64_t)data - READ_SIZE);
}

static enum tail_file_result read_some(struct tail_file *file)
{
	uint8_t tail[sizeof(file->tail)];
	vec_reserve(&file->unparsed, file->unparsed.count + READ_SIZE);
	uint8_t *room = file->unparsed.items + file->unparsed.count;
	struct iovec parts[] = { { tail, file->tail_size }, { room, READ_SIZE } };

	uint64_t before_ns = clock_now_ns();
	ssize_t got = preadv(file->fd, parts, ARRAY_SIZE(parts), (off_t)(file->offset - file->tail_size));
	if (got < 0)
		return TAIL_NOTHING;
	if ((size_t)got < file->tail_size || memcmp(tail, file->tail, file->tail_size) != 0) {
		tail_file_skip_to(file, 0);
		return TAIL_RESTARTED;
	}

	size_t added = (size_t)got - file->tail_size;
	tail_file_date_read(file);
	if (added < READ_SIZE)
		file->looked_ns = before_ns;
	if (!added)
		return TAIL_NOTHING;
	file->unparsed.count += added;
	file->offset += added;
	file->tail_size = MIN(added, sizeof(file->tail));
	memcpy(file->tail, room + added - file->tail_size, file->tail_size);
	return TAIL_MORE;
}

static bool ends_in_zeroes(const struct tail_file *file)
{
	static const uint8_t zeroes[sizeof(file->tail)];
	return file->tail_size == sizeof(zeroes) && memcmp(file->tail, zeroes, sizeof(zeroes)) == 0;
}

enum tail_file_result tail_file_read(struct tail_file *file)
{
	if (file->fd < 0 || !read_budget_allows(&file->budget))
		return TAIL_NOTHING;
	if (ends_in_zeroes(file))
		skip_hole(file);
	enum tail_file_result result = read_some(file);
	read_budget_note_read(&file->budget, result != TAIL_NOTHING);
	return result;
}

void tail_file_close(struct tail_file *file)
{
	read_budget_note_read(&file->budget, false);
	fd_close(&file->fd);
	buffer_deinit(&file->unparsed);
}

static int open_in(const char *folder, const char *path)
{
	if (!folder)
		return -ENOENT;
	AUTO_FREE char *moved = xasprintf("%s/%s", folder, path_base(path));
	return rooted_open(-1, moved);
}

int tail_file_open_moved(const struct target *target, const char *path)
{
	return open_in(target->options->jit_dir, path);
}

int tail_file_open_beside(const struct target *target, const char *path)
{
	return open_in(target->process->past ? target->process->past->folder : NULL, path);
}

int tail_file_find(const struct target *target, const char *path)
{
	int fd = tail_file_open_moved(target, path);
	if (fd < 0)
		fd = process_open_file(target->process, path);
	return fd < 0 ? tail_file_open_beside(target, path) : fd;
}
