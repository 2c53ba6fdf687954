#include "os/process_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/rooted.h"
#include "base/shared.h"

enum { NOBODY = 65534 };

struct file_rights {
	VEC(gid_t) groups;
	uid_t uid;
	gid_t gid;
};

struct process_files {
	struct shared shared;
	int root_fd, mounts_fd;
	struct file_rights rights;
};

/* The last id of a line is the one that counts for files. */
static unsigned last_id(const char *status, const char *key)
{
	const char *line = strstr(status, key), *end = line ? strchrnul(line + 1, '\n') : NULL;
	const char *tab = line ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
	return tab ? (unsigned)strtoul(tab, NULL, 10) : NOBODY;
}

/* Of a process that has gone, nobody's. */
static struct file_rights read_rights(pid_t pid)
{
	AUTO_FREE char *status = file_read_text("/proc/%d/status", pid) ?: xstrdup("");
	struct file_rights rights = { .uid = last_id(status, "\nUid:"), last_id(status, "\nGid:") };
	char *at = strstr(status, "\nGroups:\t");
	for (at = at ? strchr(at, '\t') + 1 : ""; *at >= '0' && *at <= '9'; at += *at == ' ')
		vec_push(&rights.groups, (gid_t)strtoul(at, &at, 10));
	return rights;
}

struct process_files *process_files_create(pid_t pid, int root_fd, int mounts_fd)
{
	int copy = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return NULL;
	struct process_files *files = NEW(struct process_files);
	shared_init(&files->shared);
	files->root_fd = copy;
	files->mounts_fd = fcntl(mounts_fd, F_DUPFD_CLOEXEC, 0);
	files->rights = read_rights(pid);
	return files;
}

struct process_files *process_files_hold(struct process_files *files)
{
	if (files)
		shared_hold(&files->shared);
	return files;
}

void process_files_drop(struct process_files *files)
{
	if (!files || !shared_drop(&files->shared))
		return;
	fd_close(&files->root_fd);
	fd_close(&files->mounts_fd);
	vec_free(&files->rights.groups);
	free(files);
}

uint64_t process_files_serial(const struct process_files *files)
{
	return files->shared.serial;
}

/* For this thread alone, which libc's setgroups is not. False without the privilege. */
static bool take_rights(const struct file_rights *rights)
{
	syscall(SYS_setgroups, rights->groups.count, rights->groups.items);
	setfsgid(rights->gid);
	setfsuid(rights->uid);
	return (uid_t)setfsuid((uid_t)-1) == rights->uid;
}

static bool mode_lets_read(int fd, const struct file_rights *rights)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return false;
	bool in_group = status.st_gid == rights->gid;
	vec_for_each(group, &rights->groups)
		in_group |= status.st_gid == *group;
	return status.st_mode & (status.st_uid == rights->uid ? S_IRUSR : in_group ? S_IRGRP : S_IROTH);
}

/* The process chose the path, so it must not get to show us what it may not read itself. */
static int open_as_process(const struct process_files *files, const char *path)
{
	if (files->rights.uid == geteuid() || files->rights.uid == 0)
		return rooted_open(files->root_fd, path);

	struct file_rights own = { .uid = geteuid(), getegid() };
	vec_extend_to(&own.groups, (size_t)MAX(getgroups(0, NULL), 0));
	own.groups.count = (size_t)MAX(getgroups((int)own.groups.count, own.groups.items), 0);
	int dumpable = prctl(PR_GET_DUMPABLE); // A change of user resets it.
	bool is_taken = take_rights(&files->rights);
	AUTO_FD fd = rooted_open(files->root_fd, path);
	take_rights(&own);
	prctl(PR_SET_DUMPABLE, dumpable);
	vec_free(&own.groups);
	return fd < 0 || is_taken || mode_lets_read(fd, &files->rights) ? fd_take(&fd) : -EACCES;
}

int process_files_read(const struct process_files *files, const char *path, size_t max_size,
		       struct buffer *out)
{
	AUTO_FD fd = open_as_process(files, path);
	return fd < 0 ? fd : fd_read_all(fd, max_size, out);
}
