#include "map_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "records.h"

enum { OPEN_FLAGS = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

/* In whole seconds, and never too late. 0 if unknown. */
static time_t process_start_time(void)
{
	enum { FIELDS_BEFORE_START = 20 }; // After the command's name, in proc(5).
	char text[1024] = "";
	int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	const char *field = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	for (int i = 0; field && i < FIELDS_BEFORE_START; i++)
		field = strchr(field + 1, ' ');
	long long ticks;
	struct timespec uptime;
	if (!field || sscanf(field, "%lld", &ticks) != 1 || clock_gettime(CLOCK_BOOTTIME, &uptime) < 0)
		return 0;
	return time(NULL) - (uptime.tv_sec + 1) + ticks / sysconf(_SC_CLK_TCK);
}

/* The name is fixed, so a file that has it is shared if this process wrote it, and else replaced. */
int jitsight_map_file_open(struct descriptor *file_out)
{
	char path[NAME_MAX];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	struct stat old;
	if (lstat(path, &old) == 0) {
		if (!S_ISREG(old.st_mode) || old.st_uid != geteuid() || old.st_nlink != 1)
			return -EEXIST;
		if (old.st_mtime >= process_start_time()) {
			int status = descriptor_adopt(file_out, open(path, OPEN_FLAGS));
			if (status < 0 || (file_out->device == old.st_dev && file_out->inode == old.st_ino))
				return status;
			descriptor_close(file_out);
			return -EEXIST;
		}
		unlink(path);
	}
	return descriptor_adopt(file_out, open(path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600));
}

int jitsight_map_file_write(const struct descriptor *file, const struct jitsight_code *code)
{
	char line[MAX_TEXT + sizeof("ffffffffffffffff ffffffffffffffff \n")];
	int length = snprintf(line, sizeof(line), "%" PRIxPTR " %zx %.*s\n", (uintptr_t)code->address,
			      code->size, MAX_TEXT, code->name);
	for (char *newline; (newline = memchr(line, '\n', length - 1));)
		*newline = ' ';
	if (!descriptor_intact(file))
		return -EBADF;
	if ((uint64_t)lseek(file->fd, 0, SEEK_END) + length > jitsight_file_size_limit())
		return -EFBIG;
	// One write, so that lines never mingle.
	ssize_t written = TEMP_FAILURE_RETRY(write(file->fd, line, length));
	return written == length ? 0 : written < 0 ? -errno : -ENOSPC;
}
