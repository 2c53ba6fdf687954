#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

enum { READ_SIZE = 16 * 1024, MAX_TEXT_SIZE = 256 << 20, STALL_MS = 1000 };

bool fd_is_at(int fd, const char *path)
{
	struct stat open, named;
	return fstat(fd, &open) == 0 && stat(path, &named) == 0 && open.st_dev == named.st_dev &&
	       open.st_ino == named.st_ino;
}

int fd_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (written < 0)
			return -errno;
		done += (size_t)written;
	}
	return 0;
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
int fd_write_all_or_give_up(int fd, const void *bytes, size_t size, const atomic_bool *impatient)
{
	struct stat file;
	if (!impatient || (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)))
		return fd_write_all(fd, bytes, size);

	int status = 0;
	for (size_t done = 0; done < size && !status; done += PIPE_BUF) {
		while (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLOUT }, 1, STALL_MS)) == 0) {
			if (*impatient)
				return -ETIMEDOUT;
		}
		status = fd_write_all(fd, (const char *)bytes + done, MIN(size - done, PIPE_BUF));
	}
	return status;
}

size_t fd_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;
	while (done < size) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
		if (got <= 0)
			break;
		done += (size_t)got;
	}
	return done;
}

int fd_read_all(int fd, size_t max_size, struct buffer *out)
{
	for (size_t total = 0; total <= max_size;) {
		vec_reserve(out, out->count + READ_SIZE);
		ssize_t got =
			TEMP_FAILURE_RETRY(read(fd, out->items + out->count, out->capacity - out->count));
		if (got <= 0)
			return got ? -errno : 0;
		out->count += (size_t)got;
		total += (size_t)got;
	}
	return -EFBIG;
}

char *file_read_text(const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);

	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	struct buffer text = { 0 };
	int status = fd_read_all(fd, MAX_TEXT_SIZE, &text);
	if (status == 0)
		return buffer_text(&text);
	buffer_deinit(&text);
	errno = -status;
	return NULL;
}
