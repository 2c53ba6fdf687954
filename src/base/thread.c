#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HURRIED_NICE = -15 };

struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread_out)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int status = pthread_create(thread_out, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (status != 0)
		return error_from_errno(status, "cannot start a thread");
	pthread_setname_np(*thread_out, name);
	return NULL;
}

void thread_hurry(pid_t tid)
{
	if (getpriority(PRIO_PROCESS, (id_t)tid) > HURRIED_NICE)
		setpriority(PRIO_PROCESS, (id_t)tid, HURRIED_NICE);
}

int wakeup_create(void)
{
	return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void wakeup_signal(int fd)
{
	int saved = errno;
	eventfd_write(fd, 1);
	errno = saved;
}

void wakeup_clear(int fd)
{
	eventfd_t count;
	eventfd_read(fd, &count);
}
