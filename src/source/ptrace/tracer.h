/*
 * Stops threads with ptrace and lets them go. A thread is traced only from the request to its release, so
 * at other times its signals, its children and debuggers work as ever. If we die, the kernel releases it.
 */
#pragma once

#include <pthread.h>

#include "arch/regs.h"
#include "base/error.h"
#include "base/vec.h"

struct tracee {
	pid_t pid, tid;
};

struct stopped_thread {
	struct tracee id;
	struct regs regs;
	long syscall; // The one that it is returning from, or -1.
};

/* One thread, which has SIGCHLD blocked, makes all calls but tracer_unblock. */
struct tracer {
	void (*on_stop)(struct tracer *tracer, const struct stopped_thread *thread);
	pid_t own_child; // Its exit status is for somebody else to collect.
	pthread_mutex_t lock; // For changing the list, and for reading it from another thread.
	VEC(struct tracee) awaited;
};

/** Whether the threads of @p pid may be stopped; the error says how to allow it. */
struct error *tracer_check(pid_t pid);

/** Whether they may at least be read. */
struct error *tracer_check_reading(pid_t pid);

/** tracer_check for a process of our user that we did not start. It forks: call it before any thread starts.
 */
struct error *tracer_check_attach(void);

/** Asks a thread to stop, which it does when it next has a CPU. @return 0 or a negative errno. */
int tracer_interrupt(struct tracer *tracer, struct tracee id);
bool tracer_awaits(const struct tracer *tracer, pid_t tid);

/** Whether the stop made a blocking write return early. That cannot be seen coming, nor undone. */
bool tracer_has_cut_write(int tasks_fd, const struct stopped_thread *stopped);

/** Shows on_stop each thread that has stopped, and releases it. */
void tracer_collect(struct tracer *tracer);

/** Sleeps until @p until_ns, a stop or a SIGCHLD, and then collects. */
void tracer_wait(struct tracer *tracer, uint64_t until_ns);

/**
 * Call now and then from another thread. An exec waits for us to reap the threads that it killed, and
 * meanwhile holds a lock that tracer_interrupt may be waiting for.
 */
void tracer_unblock(struct tracer *tracer);
