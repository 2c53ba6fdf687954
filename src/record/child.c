#include "record/child.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"

enum { EXIT_NOT_RUN = 127 };

static bool is_overridden(const struct launch_setup *setup, const char *setting)
{
	size_t name_length = strcspn(setting, "=") + 1;
	vec_for_each(own, &setup->environment) {
		if (strncmp(*own, setting, name_length) == 0)
			return true;
	}
	return false;
}

/* Another thread may have held a lock at the fork, so nothing here allocates. */
static _Noreturn void become_command(char *const *argv, char *const *environment, int stdout_fd, int gate_fd)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
		if (stdout_fd != STDOUT_FILENO)
			dup2(stdout_fd, STDOUT_FILENO);
		execvpe(argv[0], argv, environment);
		int error = errno;
		fd_write_all(gate_fd, &error, sizeof(error));
	}
	_exit(EXIT_NOT_RUN);
}

struct error *child_fork(const struct launch_setup *setup, int stdout_fd, struct child *child_out)
{
	AUTO_VEC(char *) environment = { 0 };
	for (char **setting = environ; *setting; setting++) {
		if (!is_overridden(setup, *setting))
			vec_push(&environment, *setting);
	}
	vec_for_each(setting, &setup->environment)
		vec_push(&environment, *setting);
	vec_push(&environment, NULL);

	int gate[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0)
		return error_from_errno(errno, "cannot start %s", setup->argv[0]);
	AUTO_FD ours = gate[0];
	AUTO_FD theirs = gate[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(errno, "cannot start %s", setup->argv[0]);
	if (pid == 0) {
		close(ours);
		become_command(setup->argv, environment.items, stdout_fd, theirs);
	}
	*child_out = (struct child){ pid, fd_take(&ours) };
	return NULL;
}

struct error *child_release(struct child *child, const char *program)
{
	// A successful exec closes the other end.
	int error = -fd_write_all(child->gate_fd, "", 1);
	if (!error && TEMP_FAILURE_RETRY(read(child->gate_fd, &error, sizeof(error))) <= 0) {
		fd_close(&child->gate_fd);
		return NULL;
	}
	return error_from_errno(error, "cannot run %s", program);
}

bool child_has_ended(struct child *child)
{
	if (child->pid && waitpid(child->pid, &child->wait_status, WNOHANG) != 0)
		child->pid = 0;
	return !child->pid;
}

void child_deinit(struct child *child)
{
	if (!child->pid || child->gate_fd < 0)
		return;
	fd_close(&child->gate_fd);
	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
}
