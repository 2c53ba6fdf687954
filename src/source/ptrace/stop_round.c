#include "source/ptrace/stop_round.h"

#include <errno.h>

#include "arch/tracee.h"
#include "base/clock.h"
#include "base/thread.h"
#include "source/ptrace/preempt.h"

/* A thread that is on a CPU stops well within this. The next one is not asked before. */
#define QUICK_STOP_NS (200 * NS_PER_US)

#define LONGEST_BREAK_NS (200 * NS_PER_MS)

/* Another tracer may have the thread for a moment, so one refusal means nothing. */
enum { REFUSALS_WORTH_A_NOTE = 20 };

/* A thread that is never seen anywhere but in a wait does use its CPU time there. */
enum { MAX_PERIODS_DEFERRED = 16 };

/* On a busy CPU, a thread has its turn in only some of our looks. */
enum { MAX_PREEMPTIONS = 4 };

static struct event sample_of(const struct rounds *rounds, const struct watched_process *process,
			      const struct watched_thread *thread)
{
	uint64_t period_ns = rounds->poll.period_ns;
	uint64_t periods = MAX(thread->owed_ns / (int64_t)period_ns, 1);
	return (struct event){ EVENT_SAMPLE, clock_now_ns(), process->pid, thread->tid,
			       .sample = { rounds->stream, periods * period_ns, periods * period_ns } };
}

static unsigned needs_of(const struct rounds *rounds, const struct event *event)
{
	return rounds->capturer->needs(rounds->capturer, event);
}

/* For a sample that has its registers. @return Its capture, for the caller to drop, or NULL. */
static struct capture *add_copies(struct rounds *rounds, struct event *event)
{
	struct sample_event *sample = &event->sample;
	sample_copy_stack(event, rounds->stack, rounds->stack_size);
	if (task_read_memory(event->tid, witness_start(sample->regs.value[REG_PC]), rounds->witness,
			     WITNESS_SIZE))
		sample->witness = rounds->witness;
	return capture_if_needed(rounds->capturer, event);
}

static void send_sample(struct rounds *rounds, struct watched_thread *thread, const struct event *event)
{
	handoff_add(rounds->poll.handoff, event);
	thread->owed_ns -= (int64_t)event->sample.weight;
}

/* Call once a thread has been held since @p event was made. A usual stop is not worth a break. */
static void spare(struct watched_thread *thread, const struct event *event)
{
	uint64_t now_ns = clock_now_ns(), held_ns = now_ns - event->time_ns;
	if (held_ns > QUICK_STOP_NS)
		thread->spared_until_ns = now_ns + MIN(held_ns * CAPTURE_TIME_SHARE, LONGEST_BREAK_NS);
}

static bool has_run_since(const struct watched_process *process, const struct watched_thread *thread,
			  uint64_t turns)
{
	struct task_usage usage;
	return !proc_poll_read_usage(process, thread, &usage) || usage.turns != turns;
}

static bool can_defer(const struct rounds *rounds, const struct watched_thread *thread)
{
	return !rounds->poll.wall &&
	       thread->owed_ns < (int64_t)(MAX_PERIODS_DEFERRED * rounds->poll.period_ns);
}

/* Most programs write the rest, but not all. */
static void note_cut_write(struct rounds *rounds, struct watched_process *process,
			   const struct stopped_thread *stopped)
{
	if (process->had_write_cut || !tracer_has_cut_write(process->tasks_fd, stopped))
		return;
	process->had_write_cut = true;
	handoff_note(rounds->poll.handoff,
		     "a stop made a large write return early, as a signal would; if the program does not "
		     "write the rest, as `python -u` does not, buffer its output or use --sampler perf");
}

static void on_stop(struct tracer *tracer, const struct stopped_thread *stopped)
{
	struct rounds *rounds = container_of(tracer, struct rounds, tracer);
	struct watched_process *process = map_get(&rounds->poll.processes, (uint32_t)stopped->id.pid);
	struct watched_thread *thread = process ? proc_poll_find_thread(process, stopped->id.tid) : NULL;
	if (thread)
		note_cut_write(rounds, process, stopped);
	if (!thread || !proc_poll_knows_pc(&rounds->poll, process, stopped->regs.value[REG_PC]))
		return;

	// If it gave its CPU up and was queueing for one, where it stands is not where it spent its CPU time.
	bool displaced = !rounds->poll.wall && stopped->syscall >= 0 &&
			 has_run_since(process, thread, thread->turns_when_asked);
	if (displaced && syscall_gives_way(stopped->syscall) && can_defer(rounds, thread))
		return;

	struct event event = sample_of(rounds, process, thread);
	event.sample.regs = stopped->regs;
	event.sample.displaced = displaced;
	UNUSED SCOPED(capture) capture = add_copies(rounds, &event);
	send_sample(rounds, thread, &event);
	spare(thread, &event);
}

static void count_refusal(struct rounds *rounds, struct watched_process *process)
{
	if (++process->refusals != REFUSALS_WORTH_A_NOTE)
		return;
	SCOPED(error) err = tracer_check(process->pid)
				    ?: error_new(ERROR_DENIED,
						 "cannot stop process %d to sample it; end the debugger or "
						 "tracer that has it",
						 process->pid);
	handoff_note(rounds->poll.handoff, err->message);
}

/* A stop begins the timeout of some waits again, so a thread must be seen to run at the last moment. */
static void stop_if_running(struct rounds *rounds, struct watched_process *process,
			    struct watched_thread *thread)
{
	struct task_stat stat;
	if (!task_read_stat(process->tasks_fd, thread->tid, &stat) || stat.state != 'R')
		return;
	thread->turns_when_asked = thread->usage.turns;
	int status = tracer_interrupt(&rounds->tracer, (struct tracee){ process->pid, thread->tid });
	if (status == -EPERM)
		count_refusal(rounds, process);
	if (status < 0)
		return;
	process->refusals = 0;
	for (uint64_t until_ns = clock_now_ns() + QUICK_STOP_NS;
	     tracer_awaits(&rounds->tracer, thread->tid) && clock_now_ns() < until_ns;)
		tracer_wait(&rounds->tracer, until_ns);
}

static void begin_preempting(struct rounds *rounds)
{
	if (rounds->has_preempted)
		return;
	rounds->has_preempted = true;
	thread_preempt_briefly();
	handoff_note(rounds->poll.handoff,
		     "interpreters were not stopped, so their running threads have no native frames; "
		     "--sampler stop gives those, but can cut a large write short");
}

/* @return False if the thread did not stand still. */
static bool sample_by_preemption(struct rounds *rounds, struct watched_process *process,
				 struct watched_thread *thread, int cpu)
{
	struct task_usage usage;
	enum preemption result = preempt_thread(process, thread, cpu, can_defer(rounds, thread), &usage);
	if (result == PREEMPTION_FAILED)
		return false;
	struct event event = sample_of(rounds, process, thread);
	SCOPED(capture) capture = result == PREEMPTED ? capture_if_needed(rounds->capturer, &event) : NULL;
	if (capture && has_run_since(process, thread, usage.turns))
		return false;
	event.sample.capture_missed = !capture;
	event.sample.displaced = !rounds->poll.wall && !can_defer(rounds, thread);
	send_sample(rounds, thread, &event);
	spare(thread, &event);
	return true;
}

static void sample_interpreter(struct rounds *rounds, struct watched_process *process,
			       struct watched_thread *thread, struct task_stat stat)
{
	begin_preempting(rounds);
	for (int tries = 1; !sample_by_preemption(rounds, process, thread, stat.cpu); tries++) {
		if (tries == MAX_PREEMPTIONS || !task_read_stat(process->tasks_fd, thread->tid, &stat) ||
		    stat.state != 'R')
			return;
	}
}

/* The other sampler may be unable to see the kernel, so this tells how much of the time was spent there. */
static void report_running(struct rounds *rounds, struct watched_process *process,
			   struct watched_thread *thread, const struct task_stat *stat)
{
	static const uint64_t somewhere_in_kernel = 0;

	struct event event = sample_of(rounds, process, thread);
	event.sample.role = SAMPLE_RUNNING;
	thread->kernel_ns = MAX(thread->kernel_ns, time_before(stat->kernel_ns, LONGEST_BREAK_NS));
	if (thread->kernel_ns + event.sample.weight <= stat->kernel_ns) {
		thread->kernel_ns += event.sample.weight;
		event.sample.kernel_chain = &somewhere_in_kernel;
		event.sample.kernel_depth = 1;
	}
	send_sample(rounds, thread, &event);
}

static void sample_running(struct rounds *rounds, struct watched_process *process,
			   struct watched_thread *thread, const struct task_stat *stat)
{
	if (rounds->role == STOP_NO_THREAD) {
		report_running(rounds, process, thread, stat);
		return;
	}
	if (clock_now_ns() < thread->spared_until_ns)
		return;
	if (rounds->role == STOP_NO_INTERPRETER) {
		// Only the sink can tell an interpreter, once it has heard of the mappings.
		if (process->has_news && (process->has_news = !handoff_drain(rounds->poll.handoff)))
			return;
		struct event event = sample_of(rounds, process, thread);
		if (needs_of(rounds, &event) & CAPTURE_NO_STOP) {
			sample_interpreter(rounds, process, thread, *stat);
			return;
		}
	}
	stop_if_running(rounds, process, thread);
}

/* Nothing keeps a blocked thread from waking, so what was read counts only if it has not run meanwhile. */
static enum task_place preview_wait(struct rounds *rounds, struct watched_process *process,
				    struct watched_thread *thread)
{
	struct event event = sample_of(rounds, process, thread);
	event.sample.waiting = true;
	event.sample.role = SAMPLE_PREVIEW;
	thread->captured_needs = needs_of(rounds, &event);
	if (!proc_poll_read_usage(process, thread, &thread->usage))
		return TASK_UNREADABLE;
	enum task_place place = task_locate(process->tasks_fd, thread->tid, &event.sample.regs, NULL);
	if (place != TASK_BLOCKED ||
	    !proc_poll_knows_pc(&rounds->poll, process, event.sample.regs.value[REG_PC]))
		return place;

	UNUSED SCOPED(capture) capture = add_copies(rounds, &event);
	thread->wait_is_known = !has_run_since(process, thread, thread->usage.turns);
	if (event.sample.capture_missed)
		thread->captured_needs = 0;
	if (thread->wait_is_known)
		handoff_add(rounds->poll.handoff, &event);
	return place;
}

static void sample_wall(struct rounds *rounds, struct watched_process *process, struct watched_thread *thread)
{
	// The sink may since have found that it needs more of the thread.
	struct event event = sample_of(rounds, process, thread);
	if (thread->wait_is_known && needs_of(rounds, &event) & ~thread->captured_needs)
		thread->wait_is_known = false;

	struct task_stat stat;
	if (!thread->wait_is_known && proc_poll_inspect(&rounds->poll, process, thread, &stat)) {
		// One that is still being woken, perhaps from our own stop, would be located as if blocked.
		enum task_place place =
			stat.state == 'R' ? TASK_RUNNING : preview_wait(rounds, process, thread);
		if (place == TASK_UNREADABLE)
			count_refusal(rounds, process);
		else if (place == TASK_RUNNING)
			sample_running(rounds, process, thread, &stat);
	}
	if (!thread->wait_is_known)
		return;
	event.time_ns = clock_now_ns();
	event.sample.waiting = true;
	event.sample.role = SAMPLE_REPEAT;
	send_sample(rounds, thread, &event);
}

/* Only the sink can tell whether the process has any. */
static void sample_unmounted(struct rounds *rounds, const struct watched_process *process,
			     uint64_t elapsed_ns)
{
	if (!process->awaits_exec)
		handoff_add(rounds->poll.handoff,
			    &(struct event){
				    EVENT_SAMPLE, clock_now_ns(), process->pid, process->pid,
				    .sample = { rounds->stream, elapsed_ns, .role = SAMPLE_UNMOUNTED } });
}

/* Once we are pinned, a thread may wait only because we have the CPU of the process that it talks to. */
static bool may_wait_for_us(const struct rounds *rounds, const struct watched_thread *thread)
{
	return rounds->has_preempted && thread->owed_ns > 2 * (int64_t)rounds->poll.period_ns;
}

static void sample_cpu(struct rounds *rounds, struct watched_process *process, struct watched_thread *thread)
{
	struct task_stat stat;
	if (thread->has_run && proc_poll_inspect(&rounds->poll, process, thread, &stat) &&
	    (stat.state == 'R' || may_wait_for_us(rounds, thread)))
		sample_running(rounds, process, thread, &stat);
}

/* A thread that waits for a lock may never be owed a sample of CPU time. */
static void inspect_for_locks(struct proc_poll *poll, struct watched_process *process)
{
	vec_for_each(thread, &process->threads) {
		struct task_stat stat;
		if (thread->has_run || thread == process->threads.items)
			proc_poll_inspect(poll, process, thread, &stat);
	}
}

void rounds_run_one(struct rounds *rounds, uint64_t elapsed_ns)
{
	struct proc_poll *poll = &rounds->poll;

	// What cannot be sampled now stays owed, and what changes meanwhile is found later.
	rounds->unpolled_ns += elapsed_ns;
	if (handoff_is_full(poll->handoff))
		return;
	elapsed_ns = rounds->unpolled_ns;
	rounds->unpolled_ns = 0;
	proc_poll_update(poll, elapsed_ns);

	map_for_each(entry, &poll->processes) {
		struct watched_process *process = entry->pointer;
		if (rounds->serves_locks && !poll->wall)
			inspect_for_locks(poll, process);
		vec_for_each(thread, &process->threads) {
			if (poll->changes_only || thread->owed_ns <= 0 ||
			    tracer_awaits(&rounds->tracer, thread->tid))
				continue;
			if (!thread->wait_is_known)
				tracer_collect(&rounds->tracer);
			(poll->wall ? sample_wall : sample_cpu)(rounds, process, thread);
		}
		if (poll->wall)
			sample_unmounted(rounds, process, elapsed_ns);
	}
}

void rounds_count_unpolled(struct rounds *rounds)
{
	struct proc_poll *poll = &rounds->poll;
	if (!rounds->unpolled_ns)
		return;
	proc_poll_update(poll, 0); // CPU time is counted as lost when its process is removed.
	struct event loss = { EVENT_LOST_SAMPLES, clock_now_ns() };
	map_for_each(entry, &poll->processes) {
		const struct watched_process *process = entry->pointer;
		loss.lost +=
			poll->wall ? process->threads.count * (rounds->unpolled_ns / poll->period_ns) : 0;
	}
	handoff_add(poll->handoff, &loss);
}

void rounds_init(struct rounds *rounds)
{
	rounds->tracer.on_stop = on_stop;
	pthread_mutex_init(&rounds->tracer.lock, NULL);
}

void rounds_deinit(struct rounds *rounds)
{
	proc_poll_deinit(&rounds->poll);
	rounds->capturer->destroy(rounds->capturer);
	vec_free(&rounds->tracer.awaited);
	pthread_mutex_destroy(&rounds->tracer.lock);
}
