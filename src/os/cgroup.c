#include "os/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/statfs.h>

#include "base/file.h"
#include "base/text.h"

#define PROCESS_LIST "cgroup.procs"

enum { MAX_DEPTH = 64, MAX_LIST_SIZE = 64 << 20, CONTAINER_ID_LENGTH = 64 };

/* The kernel writes a space in a mount's path as \040. */
static char *unescape(const char *text)
{
	char *plain = xstrdup(text), *to = plain;
	for (; *text; text++) {
		bool escaped = *text == '\\' && strspn(text + 1, "01234567") >= 3;
		*to++ = (char)(escaped ? (text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0')
				       : *text);
		text += escaped ? 3 : 0;
	}
	*to = '\0';
	return plain;
}

static char *find_mount(const char *controller, const char *mountinfo, const char *cgroups)
{
	// A controller that is bound to a hierarchy of version 1 is missing from that of version 2.
	bool is_v1 = false;
	AUTO_FREE char *memberships = xstrdup(cgroups), *mounts = xstrdup(mountinfo);
	for (char *rest = memberships, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		is_v1 |= line && strstr(strsep(&line, ":"), controller);
	}

	const char *best_root = NULL, *best_point = NULL;
	for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));) {
		const char *type = strstr(line, is_v1 ? " - cgroup " : " - cgroup2 ");
		if (!type || (is_v1 && !strstr(type, controller)))
			continue;
		for (int skipped = 0; skipped < 3; skipped++)
			strsep(&line, " ");
		const char *root = strsep(&line, " "), *point = strsep(&line, " ");
		if (point && !text_after(root, "/..") && (!best_root || strlen(root) < strlen(best_root))) {
			best_root = root;
			best_point = point;
		}
	}
	return best_point ? unescape(best_point) : NULL;
}

char *cgroup_find_mount(const char *mountinfo, const char *cgroups)
{
	return find_mount("perf_event", mountinfo, cgroups);
}

/* @param cgroups The text of /proc/PID/cgroup, which is changed. @return A name in it, or NULL. */
static char *find_name(const char *controller, char *cgroups)
{
	char *name = NULL;
	for (char *rest = cgroups, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && strstr(controllers, controller))
			return line;
		if (line && !*controllers)
			name = line;
	}
	return name;
}

char *cgroup_of(pid_t tid)
{
	AUTO_FREE char *cgroups = file_read_text("/proc/%d/cgroup", tid);
	const char *name = find_name("perf_event", cgroups);
	return xstrdup(name && *name == '/' && strcmp(name, "/..") != 0 && !text_after(name, "/../") ? name
												     : "");
}

static bool is_at_limit(const char *mount, const char *path)
{
	AUTO_FREE char *limit = file_read_text("%s%s/pids.max", mount, path);
	AUTO_FREE char *count = file_read_text("%s%s/pids.current", mount, path);
	return limit && count && !text_after(limit, "max") &&
	       strtoull(count, NULL, 10) >= strtoull(limit, NULL, 10);
}

bool cgroup_is_full(pid_t pid)
{
	AUTO_FREE char *mountinfo = file_read_text("/proc/self/mountinfo");
	AUTO_FREE char *cgroups = file_read_text("/proc/%d/cgroup", pid);
	AUTO_FREE char *mount = mountinfo && cgroups ? find_mount("pids", mountinfo, cgroups) : NULL;
	char *path = mount ? find_name("pids", cgroups) : NULL;
	if (!path)
		return false;
	for (char *slash; !is_at_limit(mount, path); *slash = '\0') {
		if (!(slash = strrchr(path, '/')))
			return false;
	}
	return true;
}

/* @return The descriptor, or a negative errno. */
static int open_if_cgroup(const char *path)
{
	AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;
	if (fd < 0 || fstatfs(fd, &status) != 0)
		return -errno;
	return status.f_type == CGROUP_SUPER_MAGIC || status.f_type == CGROUP2_SUPER_MAGIC ? fd_take(&fd)
											   : -ENOENT;
}

struct error *cgroup_open(const char *path, int *fd_out)
{
	int fd = path ? open_if_cgroup(path) : -ENOENT;
	if (fd == -ENOENT) {
		AUTO_FREE char *mountinfo = file_read_text("/proc/self/mountinfo");
		AUTO_FREE char *cgroups = file_read_text("/proc/self/cgroup");
		AUTO_FREE char *mount = cgroup_find_mount(mountinfo ?: "", cgroups ?: "");
		if (!mount && !path)
			return error_new(ERROR_NOT_FOUND,
					 "the root of this cgroup namespace is not mounted; mount "
					 "cgroup2, or name a folder with --cgroup");
		AUTO_FREE char *full = mount ? xasprintf("%s/%s", mount, path ?: "") : NULL;
		fd = full ? open_if_cgroup(full) : fd;
	}
	if (fd == -ENOENT || fd == -ENOTDIR)
		return error_new(ERROR_NOT_FOUND,
				 "there is no cgroup %s; give its folder, or its name from /proc/PID/cgroup",
				 path ?: "/");
	if (fd < 0)
		return error_from_errno(-fd, "cannot open the cgroup %s", path ?: "/");
	*fd_out = fd;
	return NULL;
}

bool cgroup_exists(int fd)
{
	return faccessat(fd, PROCESS_LIST, F_OK, 0) == 0;
}

static void list_below(int parent_fd, const char *name, unsigned depth, struct pid_list *pids)
{
	AUTO_FD fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD list_fd = fd < 0 ? -1 : openat(fd, PROCESS_LIST, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER list = { 0 };
	if (list_fd < 0)
		return;
	fd_read_all(list_fd, MAX_LIST_SIZE, &list);
	for (char *rest = buffer_text(&list), *line; (line = strsep(&rest, "\n"));) {
		uint64_t pid;
		if (text_to_u64(line, &pid) && pid)
			vec_push(pids, (pid_t)pid);
	}

	DIR *dir = depth < MAX_DEPTH ? fdopendir(fd) : NULL;
	if (!dir)
		return;
	fd_take(&fd);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			list_below(dirfd(dir), entry->d_name, depth + 1, pids);
	}
	closedir(dir);
}

void cgroup_list_processes(int fd, struct pid_list *pids)
{
	list_below(fd, ".", 0, pids);
}

bool is_container_id(const char *text)
{
	return strlen(text) == CONTAINER_ID_LENGTH && !text[strspn(text, "0123456789abcdef")];
}

/* Docker, containerd, CRI-O and Podman name a cgroup ID or ENGINE-ID.scope. LXC and nspawn use names. */
static const char *container_named_by(char *folder)
{
	if (text_ends_with(folder, ".scope"))
		*strrchr(folder, '.') = '\0';
	const char *dash = strrchr(folder, '-'), *id = dash ? dash + 1 : folder;
	if (is_container_id(id))
		return strstr(folder, "conmon-") ? NULL : id; // The monitor runs outside its container.
	return text_after(folder, "lxc.payload.") ?: text_after(folder, "machine-");
}

char *cgroup_find_container(const char *cgroups)
{
	AUTO_FREE char *copy = xstrdup(cgroups);
	const char *found = NULL;
	for (char *rest = copy, *line; !found && (line = strsep(&rest, "\n"));) {
		strsep(&line, "/");
		for (char *folder; (folder = strsep(&line, "/"));)
			found = container_named_by(folder) ?: found;
	}
	return found ? xstrdup(found) : NULL;
}
