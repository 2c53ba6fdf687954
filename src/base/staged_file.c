#include "base/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"

struct error *staged_file_open(struct staged_file *file, int folder_fd, const char *folder, mode_t mode)
{
	uint64_t unique;
	if (getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique))
		unique = clock_now_ns();
	AUTO_FREE char *name = xasprintf(".jitsight-%016" PRIx64, unique);
	int fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return error_from_errno(errno, "cannot create a file in %s", folder);
	*file = (struct staged_file){ fd, folder_fd, TAKE(name), folder };
	return NULL;
}

struct error *staged_file_commit(struct staged_file *file, const char *name)
{
	if (renameat(file->folder_fd, file->draft_name, file->folder_fd, name) < 0)
		return error_from_errno(errno, "cannot write %s/%s", file->folder, name);
	free(TAKE(file->draft_name));
	return NULL;
}

void staged_file_deinit(struct staged_file *file)
{
	if (file->draft_name)
		unlinkat(file->folder_fd, file->draft_name, 0);
	free(TAKE(file->draft_name));
	fd_close(&file->fd);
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
