#include "base/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define OWN_FILES "/proc/self/fd"

static char *fresh_name(void)
{
	uint64_t unique;
	if (getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique))
		unique = clock_now_ns();
	return xasprintf(".jitsight-%016" PRIx64, unique);
}

/*
 * A draft without a name goes with us if we are killed. NFS has no such files, and only /proc can link one.
 * @param folder_fd Is taken over on success. @return Whether the draft was made; errno says why not.
 */
static bool create_draft(struct staged_file *file, int *folder_fd, const char *prefix, mode_t mode)
{
	int fd = access(OWN_FILES, X_OK) == 0 ? openat(*folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode)
					      : -1;
	AUTO_FREE char *name = fd < 0 ? fresh_name() : NULL;
	if (name)
		fd = openat(*folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd >= 0)
		*file = (struct staged_file){ fd, fd_take(folder_fd), TAKE(name), xstrdup(prefix) };
	return fd >= 0;
}

/* A link cannot replace a file, so it takes a name of its own first. */
static bool name_draft(struct staged_file *file)
{
	AUTO_FREE char *name = fresh_name(), *link = xasprintf(OWN_FILES "/%d", file->fd);
	if (linkat(AT_FDCWD, link, file->folder_fd, name, AT_SYMLINK_FOLLOW) == 0)
		file->draft_name = TAKE(name);
	return file->draft_name;
}

struct error *staged_file_open(struct staged_file *file, int folder_fd, const char *folder, mode_t mode)
{
	AUTO_FREE char *prefix = xasprintf("%s/", folder);
	AUTO_FD own_fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0);
	if (own_fd < 0 || !create_draft(file, &own_fd, prefix, mode))
		return error_from_errno(errno, "cannot create a file in %s", folder);
	return NULL;
}

struct error *staged_file_open_beside(struct staged_file *file, const char *path, mode_t mode)
{
	AUTO_FREE char *prefix = xstrndup(path, (size_t)(path_base(path) - path));
	AUTO_FD folder_fd = open(*prefix ? prefix : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder_fd < 0 || !create_draft(file, &folder_fd, prefix, mode))
		return error_from_errno(errno, "cannot write %s", path);
	return NULL;
}

struct error *staged_file_commit(struct staged_file *file, const char *name)
{
	if (!file->draft_name && !name_draft(file))
		return error_from_errno(errno, "cannot write %s%s", file->prefix, name);
	AUTO_FREE char *old_name = xasprintf("%s.old", name);
	if (file->keeps_old && renameat(file->folder_fd, name, file->folder_fd, old_name) < 0 &&
	    errno != ENOENT)
		return error_from_errno(errno, "cannot keep %s%s as %s", file->prefix, name, old_name);
	if (renameat(file->folder_fd, file->draft_name, file->folder_fd, name) < 0)
		return error_from_errno(errno, "cannot write %s%s", file->prefix, name);
	free(TAKE(file->draft_name));
	return NULL;
}

void staged_file_deinit(struct staged_file *file)
{
	if (!file->prefix)
		return;
	if (file->draft_name)
		unlinkat(file->folder_fd, file->draft_name, 0);
	fd_close(&file->fd);
	fd_close(&file->folder_fd);
	free(file->draft_name);
	free(file->prefix);
	*file = (struct staged_file){ 0 };
}

struct error *scratch_file_open(const char *folder, int *fd_out)
{
	folder = folder ?: getenv("TMPDIR");
	if (!folder || !*folder)
		folder = P_tmpdir;
	AUTO_FREE char *path = xasprintf("%s/.jitsight-XXXXXX", folder);
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot create a temporary file in %s", folder);
	unlink(path);
	*fd_out = fd;
	return NULL;
}
