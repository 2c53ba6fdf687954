#include "os/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/file.h"

enum { MAX_RESERVED = 128, SPARE = 256 };

void descriptors_raise_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return;
	AUTO_FREE char *most = file_read_text("/proc/sys/fs/nr_open");
	rlim_t ceiling = MAX(most ? strtoull(most, NULL, 10) : 0, limit.rlim_max);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ ceiling, ceiling }) != 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

size_t descriptors_limit(void)
{
	return (size_t)getdtablesize();
}

/* The kernel gives out the lowest free number. */
size_t descriptors_left(void)
{
	AUTO_FD fd = open("/", O_PATH | O_CLOEXEC);
	return fd < 0 ? 0 : descriptors_limit() - (size_t)fd;
}

int descriptors_keep_if_plenty(int *fd)
{
	return (size_t)*fd < descriptors_limit() / 2 ? fd_take(fd) : -1;
}

bool descriptors_suffice(size_t count)
{
	return count + MIN(descriptors_limit() / 2, MAX_RESERVED) <= descriptors_left();
}

size_t descriptors_limit_for(size_t count)
{
	return descriptors_limit() - descriptors_left() + count + MAX_RESERVED + SPARE;
}
