/* A descriptor in a process that is not ours: the host may close it, and get its number for another file. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

struct descriptor {
	bool open;
	int fd;
	dev_t device;
	ino_t inode;
};

/** Takes over the result of a call such as open. */
static inline int descriptor_adopt(struct descriptor *descriptor, int fd)
{
	struct stat status;
	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) < 0) {
		close(fd);
		return -EIO;
	}
	*descriptor = (struct descriptor){ true, fd, status.st_dev, status.st_ino };
	return 0;
}

/** Whether it still stands for the same file. */
static inline bool descriptor_intact(const struct descriptor *descriptor)
{
	struct stat status;
	return descriptor->open && fstat(descriptor->fd, &status) == 0 &&
	       status.st_dev == descriptor->device && status.st_ino == descriptor->inode;
}

static inline void descriptor_close(struct descriptor *descriptor)
{
	if (descriptor_intact(descriptor))
		close(descriptor->fd);
	descriptor->open = false;
}

/** Takes or drops a lock on one byte. It belongs to this opening of the file, not to the process. */
static inline int descriptor_lock(const struct descriptor *descriptor, int command, short type, off_t byte)
{
	struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };
	return TEMP_FAILURE_RETRY(fcntl(descriptor->fd, command, &lock)) < 0 ? -errno : 0;
}
