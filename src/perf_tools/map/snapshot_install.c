#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "perf_tools/map/snapshot.h"

#define OTHER_PLACE "; write elsewhere with -o"

/* To replace a file that the target still writes to would cut readers off from all that it adds. */
static bool is_open_in_target(pid_t pid, int folder_fd, const char *name)
{
	struct stat file, other;
	AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
	DIR *descriptors = fstatat(folder_fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0 ? opendir(path) : NULL;
	if (!descriptors)
		return false;
	bool found = false;
	for (const struct dirent *entry; !found && (entry = readdir(descriptors));)
		found = fstatat(dirfd(descriptors), entry->d_name, &other, 0) == 0 &&
			other.st_dev == file.st_dev && other.st_ino == file.st_ino;
	closedir(descriptors);
	return found;
}

static struct error *give_to_user(int fd, const struct process *process)
{
	if (process->uid == geteuid())
		return NULL;
	struct stat owner;
	AUTO_FREE char *path = xasprintf("/proc/%d", process->pid);
	bool knows_group = stat(path, &owner) == 0 && owner.st_uid == process->uid;
	if (fchown(fd, process->uid, knows_group ? owner.st_gid : (gid_t)-1) < 0)
		return error_from_errno(errno, "cannot give the file to the user of process %d",
					process->pid);
	return NULL;
}

struct error *snapshot_install(const struct snapshot *snapshot, enum snapshot_form form,
			       const struct buffer *contents, char **path_out)
{
	const struct process *process = snapshot->process;
	AUTO_FREE char *folder = xasprintf("/proc/%d/root/tmp", process->pid);
	AUTO_FD folder_fd = openat(process->root_fd, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder_fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return error_new(ERROR_NOT_FOUND,
				 "the /tmp of process %d is missing, or is a link" OTHER_PLACE, process->pid);
	if (folder_fd < 0)
		return error_from_errno(errno, "cannot open %s", folder);

	AUTO_FREE char *name =
		xasprintf(form == SNAPSHOT_JITDUMP ? "jit-%d.dump" : "perf-%d.map", process->own_pid);
	if (is_open_in_target(process->pid, folder_fd, name))
		return error_new(ERROR_DENIED, "process %d is writing /tmp/%s itself" OTHER_PLACE,
				 process->pid, name);

	AUTO_STAGED_FILE(file);
	TRY(staged_file_open(&file, folder_fd, folder, 0600));
	int status = fd_write_all(file.fd, contents->items, contents->count);
	if (status < 0)
		return error_from_errno(-status, "cannot write %s/%s", folder, name);
	TRY(give_to_user(file.fd, process));
	TRY(staged_file_commit(&file, name));
	*path_out = xasprintf("/tmp/%s", name);
	return NULL;
}
