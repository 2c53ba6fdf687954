#include "runtime/vm/ruby/gvl.h"

/* A Ractor's ring of threads is followed by three counts, and then by its scheduler. */
enum { RING_TO_SCHEDULER = 32, LARGEST_MUTEX = 48 };

/* A thread sleeps on the same condition variable whatever it waits for, so only the queue tells. */
static bool is_queued(const struct ruby_vm *vm, uint64_t thread)
{
	uint64_t link = thread + vm->layout.thread_ready_link, next = ruby_word(vm, link);
	return next && next != link && ruby_word(vm, next + RUBY_WORD) == link;
}

/* A scheduler begins with its running thread, or with a mutex and then that. */
static uint64_t find_running(const struct ruby_threads *threads, const struct ruby_vm *vm, uint64_t thread)
{
	uint64_t scheduler =
		RUBY_FIELD(vm, thread, thread_ractor) + threads->ring_in_ractor + RING_TO_SCHEDULER;
	for (unsigned at = 0; threads->ring_in_ractor && at <= LARGEST_MUTEX; at += RUBY_WORD) {
		uint64_t running = ruby_word(vm, scheduler + at);
		if (running && ruby_is_thread(vm, running))
			return running;
	}
	return 0;
}

enum lock_verdict ruby_find_gvl(const struct ruby_threads *threads, const struct ruby_vm *vm, uint64_t thread,
				struct lock_wait *wait)
{
	if (!thread || !is_queued(vm, thread))
		return LOCK_NOT_YET;
	wait->name = xstrdup("GVL");
	uint64_t running = find_running(threads, vm, thread);
	wait->holder_tid = running && running != thread ? (pid_t)ruby_thread_tid(vm, running) : 0;
	return LOCK_WAITING;
}
