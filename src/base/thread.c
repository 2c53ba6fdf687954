#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { HURRIED_NICE = -15, SHORTEST_SLICE_NS = 100000 };

/* The first version of the kernel's sched_attr. glibc has that only from 2.41. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

struct start {
	void *(*run)(void *);
	void *argument;
};

static void *run_hurried(void *argument)
{
	struct start start = *(struct start *)argument;
	free(argument);
	thread_hurry();
	return start.run(start.argument);
}

struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread_out)
{
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	struct start *start = xmemdup(&(struct start){ run, argument }, sizeof(*start));
	int status = pthread_create(thread_out, NULL, run_hurried, start);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (status != 0) {
		free(start);
		return error_from_errno(status, "cannot start a thread");
	}
	pthread_setname_np(*thread_out, name);
	return NULL;
}

/* On Linux, niceness belongs to the thread. */
void thread_hurry(void)
{
	if (getpriority(PRIO_PROCESS, 0) > HURRIED_NICE)
		setpriority(PRIO_PROCESS, 0, HURRIED_NICE);
}

/* From Linux 6.12 the runtime sets the slice, and a shorter slice preempts a longer one. */
void thread_preempt_briefly(void)
{
	struct scheduling scheduling = { sizeof(scheduling), SCHED_OTHER,
					 .nice = getpriority(PRIO_PROCESS, 0),
					 .runtime_ns = SHORTEST_SLICE_NS };
	syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

bool thread_preempt_always(void)
{
	return pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 }) == 0;
}

static void *try_preempting(void *may_out)
{
	*(bool *)may_out = thread_preempt_always();
	return NULL;
}

bool thread_may_preempt_always(void)
{
	bool may = false;
	pthread_t thread;
	SCOPED(error) err = thread_start("trial", try_preempting, &may, &thread);
	if (!err)
		pthread_join(thread, NULL);
	return may;
}

void thread_init_priority_lock(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attr;
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(lock, &attr);
	pthread_mutexattr_destroy(&attr);
}

void thread_sleep(uint64_t span_ns)
{
	struct timespec span = ns_timespec(span_ns);
	nanosleep(&span, NULL);
}

bool thread_pin(int cpu)
{
	size_t size = CPU_ALLOC_SIZE(cpu + 1);
	AUTO_FREE cpu_set_t *set = xcalloc(1, size);
	CPU_SET_S(cpu, size, set);
	return sched_setaffinity(0, size, set) == 0;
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
