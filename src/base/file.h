/* Whole reads and writes on descriptors. Those that return int give 0 or a negative errno. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/buffer.h"

static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* A descriptor that is closed when it leaves scope, unless it is negative. */
#define AUTO_FD CLEANUP(fd_close) int

static inline int fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

/** Whether @p path leads to the file that @p fd has open. */
bool fd_is_at(int fd, const char *path);

int fd_write_all(int fd, const void *bytes, size_t size);

/** The same, but once @p impatient (may be NULL) is set, a reader that has stalled gives -ETIMEDOUT. */
int fd_write_all_or_give_up(int fd, const void *bytes, size_t size, const atomic_bool *impatient);

/** @return How many bytes were read, which is less than @p size only at the end or on an error. */
size_t fd_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/** Appends the rest of the file, stopping with -EFBIG past @p max_size. */
int fd_read_all(int fd, size_t max_size, struct buffer *out);

/** The contents of a file of the kernel's, as a string for the caller to free, or NULL with errno set. */
char *file_read_text(const char *path_format, ...) PRINTF(1, 2);
