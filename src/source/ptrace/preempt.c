#include "source/ptrace/preempt.h"

#include "base/clock.h"
#include "base/thread.h"

#define NAP_NS (60 * NS_PER_US)

/* Of a nap, this much may go to neither of the two threads: interrupts, and the switches themselves. */
#define NAP_SLACK_NS (15 * NS_PER_US)

/* On its CPU: whether it had that CPU for all of a short sleep of ours, and so lost it only to us. */
static bool runs_through_nap(const struct watched_process *process, const struct watched_thread *thread)
{
	struct task_usage before, after;
	if (!proc_poll_read_usage(process, thread, &before))
		return false;
	uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), start_ns = clock_now_ns();
	thread_sleep(NAP_NS);
	uint64_t elapsed_ns = clock_now_ns() - start_ns;
	own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
	return proc_poll_read_usage(process, thread, &after) && after.turns == before.turns + 1 &&
	       after.cpu_ns - before.cpu_ns + own_ns + NAP_SLACK_NS >= elapsed_ns;
}

enum preemption preempt_thread(const struct watched_process *process, const struct watched_thread *thread,
			       int cpu, bool on_cpu, struct task_usage *usage_out)
{
	if (!thread_pin(cpu))
		return PREEMPTION_IMPOSSIBLE;

	// A thread that is runnable on the CPU that we have is not running.
	struct task_stat stat;
	bool stands_still = (!on_cpu || runs_through_nap(process, thread)) &&
			    proc_poll_read_usage(process, thread, usage_out) &&
			    task_read_stat(process->tasks_fd, thread->tid, &stat) && stat.state == 'R' &&
			    stat.cpu == cpu;
	return stands_still ? PREEMPTED : PREEMPTION_FAILED;
}
