#include "os/enclosing_cgroup.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/task.h"

static bool holds(const char *outer, const char *name)
{
	const char *rest = text_after(name, outer);
	return rest && (!*outer || !*rest || *rest == '/' || strcmp(outer, "/") == 0);
}

static void go_up(char *name)
{
	char *slash = strrchr(name, '/');
	slash[slash == name] = '\0';
}

/* The other threads of its processes may be beside it. */
static bool is_threaded(int fd)
{
	AUTO_FD type_fd = openat(fd, "cgroup.type", O_RDONLY | O_CLOEXEC);
	char type[sizeof("threaded")] = "";
	fd_read_at(type_fd, type, sizeof(type) - 1, 0);
	return strcmp(type, "threaded") == 0;
}

static bool reopen(struct enclosing_cgroup *cgroup)
{
	fd_close(&cgroup->fd);
	SCOPED(error) err = cgroup_open(cgroup->name, &cgroup->fd);
	if (err || !is_threaded(cgroup->fd))
		return !err;
	if (strcmp(cgroup->name, "/") == 0)
		return false;
	go_up(cgroup->name);
	return reopen(cgroup);
}

bool enclosing_cgroup_add(struct enclosing_cgroup *cgroup, pid_t pid)
{
	AUTO_FREE char *name = cgroup_of(pid);
	if (cgroup->name && holds(cgroup->name, name))
		return false;

	// A thread that is exiting is not moved with the others, and may show as being in the root.
	pid_t living = proc_living_thread(pid);
	if (living != pid)
		return enclosing_cgroup_add(cgroup, living);
	if (!task_program(pid))
		return false;

	cgroup->name = cgroup->name ?: xstrdup(name);
	while (*name && !holds(cgroup->name, name))
		go_up(cgroup->name);
	if (!*name || !reopen(cgroup))
		enclosing_cgroup_give_up(cgroup);
	return true;
}

void enclosing_cgroup_give_up(struct enclosing_cgroup *cgroup)
{
	enclosing_cgroup_deinit(cgroup);
	cgroup->name = xstrdup("");
}

void enclosing_cgroup_deinit(struct enclosing_cgroup *cgroup)
{
	fd_close(&cgroup->fd);
	free(TAKE(cgroup->name));
}
