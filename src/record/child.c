#include "record/child.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"

enum { EXIT_NOT_RUN = 127, EXIT_BY_SIGNAL = 128 };

struct signal_settings signal_settings_now(void)
{
	struct signal_settings settings = { 0 };
	pthread_sigmask(SIG_BLOCK, NULL, &settings.blocked);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&settings.ignored, number);
	}
	return settings;
}

static void restore_signals(const struct signal_settings *settings)
{
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&settings->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	pthread_sigmask(SIG_SETMASK, &settings->blocked, NULL);
}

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
static _Noreturn void become_command(char *const *argv, char *const *environment,
				     const struct signal_settings *signals, int stdout_fd, int gate_fd)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
		if (stdout_fd != STDOUT_FILENO)
			dup2(stdout_fd, STDOUT_FILENO);
		restore_signals(signals);
		execvpe(argv[0], argv, environment);
		int error = errno;
		fd_write_all(gate_fd, &error, sizeof(error));
	}
	_exit(EXIT_NOT_RUN);
}

struct error *child_fork(const struct launch_setup *setup, const struct signal_settings *signals,
			 int stdout_fd, struct child *child_out)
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
		become_command(setup->argv, environment.items, signals, stdout_fd, theirs);
	}
	*child_out = (struct child){ pid, fd_take(&ours), .signals = *signals };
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

static bool has_had_signal(pid_t pid, const siginfo_t *info)
{
	if (info->si_code != SI_KERNEL)
		return info->si_pid == pid; // It signalled its own process group.
	if (info->si_signo == SIGALRM)
		return false; // Of a timer that was set before our exec, which no fork inherits.

	// A terminal signals its foreground group, but tells of a hangup only the session's leader.
	return getpgid(pid) == getpgrp() && !(info->si_signo == SIGHUP && getsid(0) == getpid());
}

void child_pass_signal(struct child *child, const siginfo_t *info)
{
	pid_t pid = child->pid;
	int number = info->si_signo;
	if (number == SIGHUP || number == SIGINT || number == SIGTERM)
		child->end_requests |= 1u << number;
	if (!pid || has_had_signal(pid, info))
		return;
	if (info->si_code == SI_QUEUE)
		sigqueue(pid, number, info->si_value);
	else
		kill(pid, number);
}

void child_terminate(struct child *child)
{
	child_pass_signal(child, &(siginfo_t){ .si_signo = SIGTERM });
}

/* The stops of a process that another of our threads traces are reported here too, and are that thread's. */
void child_reap_orphans(const struct child *child)
{
	for (;;) {
		siginfo_t info = { 0 };
		waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD);
		if (!info.si_pid || info.si_pid == child->pid || info.si_code == CLD_TRAPPED ||
		    waitpid(info.si_pid, NULL, WNOHANG) <= 0)
			return;
	}
}

bool child_has_ended(struct child *child)
{
	if (child->pid && waitpid(child->pid, &child->wait_status, WNOHANG) != 0)
		child->pid = 0;
	return !child->pid;
}

int child_exit_status(const struct child *child)
{
	int status = WIFSIGNALED(child->wait_status) ? EXIT_BY_SIGNAL + WTERMSIG(child->wait_status)
						     : WEXITSTATUS(child->wait_status);
	unsigned number = (unsigned)(status - EXIT_BY_SIGNAL);
	return number <= SIGTERM && child->end_requests >> number & 1 ? 0 : status;
}

void child_deinit(struct child *child)
{
	if (!child->pid || child->gate_fd < 0)
		return;
	fd_close(&child->gate_fd);
	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
}
