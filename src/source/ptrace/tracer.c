#include "source/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/tracee.h"
#include "base/clock.h"
#include "base/file.h"
#include "os/task.h"

/* A SIGCHLD goes astray if it is ignored, or if some thread does not block it. */
#define LONGEST_BLIND_WAIT_NS (2 * NS_PER_MS)

enum { EVENT_SHIFT = 8 };

enum yama_scope { YAMA_OFF, YAMA_DESCENDANTS, YAMA_ADMIN, YAMA_NOBODY };

static const char *remedy(void)
{
	AUTO_FREE char *text = file_read_text("/proc/sys/kernel/yama/ptrace_scope");
	long scope = text ? strtol(text, NULL, 10) : YAMA_OFF;
	if (scope >= YAMA_NOBODY)
		return "boot with kernel.yama.ptrace_scope below 3, since not even root can lower it";
	return scope == YAMA_OFF
		       ? "run as its owner, or with CAP_SYS_PTRACE"
		       : "run with CAP_SYS_PTRACE, or as its owner after `sysctl kernel.yama.ptrace_scope=0`";
}

/* This file is guarded as ptrace is, and opening it disturbs nobody. */
static bool is_guarded(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 && (errno == EACCES || errno == EPERM);
}

static struct error *check_filter(void)
{
	// No process has the id 0, so any other answer comes from a filter.
	if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) == 0 || errno == ESRCH)
		return NULL;
	return error_new(
		ERROR_DENIED,
		"ptrace is denied, probably by a seccomp filter; in a container, add CAP_SYS_PTRACE");
}

struct error *tracer_check(pid_t pid)
{
	TRY(check_filter());
	return is_guarded(pid)
		       ? error_new(ERROR_DENIED, "not permitted to stop process %d; %s", pid, remedy())
		       : NULL;
}

struct error *tracer_check_reading(pid_t pid)
{
	return is_guarded(pid)
		       ? error_new(ERROR_DENIED, "not permitted to read process %d; %s", pid, remedy())
		       : NULL;
}

/* Yama spares descendants, so a child tries its parent. */
struct error *tracer_check_attach(void)
{
	TRY(check_filter());
	pid_t parent = getpid(), child = fork();
	if (child == 0)
		_exit(is_guarded(parent));
	int status;
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return error_from_errno(errno, "cannot try ptrace on a child");
	if (status == 0)
		return NULL;
	return error_new(ERROR_DENIED, "not permitted to read or stop a process that is already running; %s",
			 remedy());
}

int tracer_interrupt(struct tracer *tracer, struct tracee id)
{
	if (ptrace(PTRACE_SEIZE, id.tid, NULL, NULL) != 0)
		return -errno;
	ptrace(PTRACE_INTERRUPT, id.tid, NULL, NULL);
	pthread_mutex_lock(&tracer->lock);
	vec_push(&tracer->awaited, id);
	pthread_mutex_unlock(&tracer->lock);
	return 0;
}

bool tracer_awaits(const struct tracer *tracer, pid_t tid)
{
	vec_for_each(id, &tracer->awaited) {
		if (id->tid == tid)
			return true;
	}
	return false;
}

bool tracer_has_cut_write(int tasks_fd, const struct stopped_thread *stopped)
{
	int fd = syscall_partly_written_fd(stopped->syscall, &stopped->regs);
	return fd >= 0 && task_fd_blocks(tasks_fd, stopped->id.tid, fd);
}

/* The news is left with the kernel, which then still delivers an intercepted signal if we die. */
static bool peek(pid_t tid, int flags, siginfo_t *info)
{
	info->si_pid = 0;
	return waitid(P_PID, (id_t)tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL | flags) == 0;
}

static void reap(pid_t tid)
{
	waitpid(tid, NULL, WNOHANG | __WALL);
}

/* @return Whether we are done with the thread. */
static bool attend(struct tracer *tracer, struct tracee id)
{
	siginfo_t info;
	if (!peek(id.tid, __WNOTHREAD, &info))
		return true;
	if (!info.si_pid)
		return false;
	if (info.si_code != CLD_TRAPPED) {
		if (id.tid != tracer->own_child)
			reap(id.tid);
		return true;
	}

	struct stopped_thread thread = { id };
	if (tracee_settle(id.tid, &thread.regs, &thread.syscall))
		tracer->on_stop(tracer, &thread);

	// It may have stopped for a signal of its own. If it was killed, it is yet to be reaped.
	long own_signal = info.si_status >> EVENT_SHIFT ? 0 : info.si_status;
	return ptrace(PTRACE_DETACH, id.tid, NULL, own_signal) == 0;
}

/* A thread that execs takes the id of its process. */
static bool has_become_leader(const struct tracer *tracer, struct tracee id)
{
	siginfo_t info;
	return id.tid != id.pid && !tracer_awaits(tracer, id.pid) && peek(id.pid, __WNOTHREAD, &info) &&
	       (!info.si_pid || info.si_code == CLD_TRAPPED);
}

void tracer_collect(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->awaited.count;) {
		struct tracee *id = &tracer->awaited.items[i];
		if (!attend(tracer, *id)) {
			i++;
			continue;
		}
		bool goes_on = has_become_leader(tracer, *id);
		pthread_mutex_lock(&tracer->lock);
		*id = goes_on ? (struct tracee){ id->pid, id->pid }
			      : tracer->awaited.items[--tracer->awaited.count];
		pthread_mutex_unlock(&tracer->lock);
	}
}

void tracer_wait(struct tracer *tracer, uint64_t until_ns)
{
	uint64_t span_ns = time_before(until_ns, clock_now_ns());
	struct timespec timeout =
		ns_timespec(tracer->awaited.count ? MIN(span_ns, LONGEST_BLIND_WAIT_NS) : span_ns);
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigtimedwait(&signals, NULL, &timeout);
	tracer_collect(tracer);
}

void tracer_unblock(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	vec_for_each(id, &tracer->awaited) {
		siginfo_t info;
		if (id->tid != id->pid && peek(id->tid, 0, &info) && info.si_pid &&
		    info.si_code != CLD_TRAPPED)
			reap(id->tid);
	}
	pthread_mutex_unlock(&tracer->lock);
}
