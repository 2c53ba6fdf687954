#include "base/rooted.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include "base/file.h"

/* Such files pass for regular ones, but reading one can block or have effects, as with /proc/kmsg. */
static bool is_the_kernels(int path_fd)
{
	struct statfs system;
	return fstatfs(path_fd, &system) == 0 &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

/* An O_PATH descriptor has not opened its file, so nothing can block or act before the check. */
static int reopen_if_regular(int path_fd)
{
	struct stat status;
	if (path_fd < 0 || fstat(path_fd, &status) != 0)
		return -errno;
	if (!S_ISREG(status.st_mode) || is_the_kernels(path_fd))
		return -EINVAL;

	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

/* For kernels before 5.6, which lack openat2: follow no link at all. */
static int open_without_links(int root_fd, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	for (char *rest, *name = strtok_r(copy, "/", &rest); name && fd >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		AUTO_FD folder = fd;
		errno = EXDEV;
		fd = strcmp(name, "..") == 0 ? -1 : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

static int resolve(int root_fd, const char *path)
{
	if (root_fd < 0)
		return open(path, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	return fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN)
		       ? open_without_links(root_fd, path)
		       : fd;
}

int rooted_open(int root_fd, const char *path)
{
	AUTO_FD path_fd = resolve(root_fd, path);
	return reopen_if_regular(path_fd);
}

int rooted_open_folder(int root_fd, const char *path)
{
	int fd = resolve(root_fd, path);
	return fd < 0 ? -errno : fd;
}

int rooted_connect(int root_fd, const char *path)
{
	AUTO_FD path_fd = resolve(root_fd, path);
	if (path_fd < 0)
		return -errno;
	struct sockaddr_un address = { AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
	AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		return -errno;
	return fd_take(&fd);
}

void rooted_unlink(int root_fd, const char *folder, const char *name)
{
	AUTO_FD folder_fd = resolve(root_fd, folder);
	if (folder_fd >= 0)
		unlinkat(folder_fd, name, 0);
}
