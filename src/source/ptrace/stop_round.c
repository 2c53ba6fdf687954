#include "source/ptrace/stop_round.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "arch/tracee.h"
#include "base/clock.h"
#include "base/file.h"

/* A thread that is on a CPU stops well within this. The next one is not asked before. */
#define QUICK_STOP_NS (200 * NS_PER_US)

/* Another tracer may have the thread for a moment, so one refusal means nothing. */
enum { REFUSALS_WORTH_A_NOTE = 20 };

/* A thread that is never seen anywhere but in a wait does use its CPU time there. */
enum { MAX_PERIODS_DEFERRED = 16 };

static size_t read_remote(pid_t tid, uint64_t remote_addr, void *bytes, size_t size)
{
	ssize_t got = process_vm_readv(tid, &(struct iovec){ bytes, size }, 1,
				       &(struct iovec){ (void *)(uintptr_t)remote_addr, size }, 1, 0);
	if (got >= 0 || (errno != EPERM && errno != ENOSYS))
		return (size_t)MAX(got, 0);

	// Some seccomp filters allow ptrace and not that call.
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? 0 : fd_read_at(fd, bytes, size, remote_addr);
}

static struct event sample_of(const struct rounds *rounds, const struct watched_process *process,
			      const struct watched_thread *thread)
{
	uint64_t period_ns = rounds->poll.period_ns;
	uint64_t periods = MAX(thread->owed_ns / (int64_t)period_ns, 1);
	return (struct event){ EVENT_SAMPLE, clock_now_ns(), process->pid, thread->tid,
			       .sample = { rounds->stream, periods * period_ns, periods * period_ns } };
}

/* Copies the stack, and sends the sample on. @return False if the sink was too busy to take a held one. */
static bool send_stack(struct rounds *rounds, const struct watched_process *process, struct event *event)
{
	struct sample_event *sample = &event->sample;
	uint64_t sp = sample->regs.value[REG_SP];
	size_t size = read_remote(event->tid, sp, rounds->stack, rounds->stack_size);
	sample->stack[0] = (struct stack_segment){ sp, rounds->stack, size };
	sample->stack_cut = size == rounds->stack_size;
	if (read_remote(event->tid, witness_start(sample->regs.value[REG_PC]), rounds->witness, WITNESS_SIZE))
		sample->witness = rounds->witness;

	sample->held = process->held;
	if (sample->held)
		return handoff_offer(rounds->poll.handoff, event);
	handoff_add(rounds->poll.handoff, event);
	return true;
}

/* It gave its CPU up, and was queueing for one: where it stands is not where it spent its CPU time. */
static bool was_only_queueing(const struct rounds *rounds, const struct watched_process *process,
			      const struct watched_thread *thread, long syscall)
{
	struct task_usage usage;
	return !rounds->poll.wall && syscall_gives_way(syscall) &&
	       thread->owed_ns < (int64_t)(MAX_PERIODS_DEFERRED * rounds->poll.period_ns) &&
	       proc_poll_read_usage(process, thread, &usage) && usage.turns != thread->turns_when_asked;
}

/* It cannot be seen coming, nor undone. Most programs write the rest, but not all. */
static void note_cut_write(struct rounds *rounds, struct watched_process *process,
			   const struct stopped_thread *stopped)
{
	int fd = syscall_partly_written_fd(stopped->syscall, &stopped->regs);
	if (fd < 0 || process->had_write_cut || !task_fd_blocks(process->tasks_fd, stopped->id.tid, fd))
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
	if (!thread || !proc_poll_knows_pc(&rounds->poll, process, stopped->regs.value[REG_PC]) ||
	    was_only_queueing(rounds, process, thread, stopped->syscall))
		return;

	struct event event = sample_of(rounds, process, thread);
	event.sample.regs = stopped->regs;
	if (send_stack(rounds, process, &event))
		thread->owed_ns -= (int64_t)event.sample.weight;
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

/* Nothing keeps a blocked thread from waking, so what was read counts only if it has not run meanwhile. */
static enum task_place preview_wait(struct rounds *rounds, struct watched_process *process,
				    struct watched_thread *thread)
{
	struct event event = sample_of(rounds, process, thread);
	event.sample.waiting = true;
	event.sample.role = SAMPLE_PREVIEW;
	struct task_usage after;
	if (!proc_poll_read_usage(process, thread, &thread->usage))
		return TASK_UNREADABLE;
	enum task_place place = task_locate(process->tasks_fd, thread->tid, &event.sample.regs);
	thread->wait_is_known = place == TASK_BLOCKED &&
				proc_poll_knows_pc(&rounds->poll, process, event.sample.regs.value[REG_PC]) &&
				send_stack(rounds, process, &event) &&
				proc_poll_read_usage(process, thread, &after) &&
				after.turns == thread->usage.turns;
	return place;
}

static void sample_wall(struct rounds *rounds, struct watched_process *process, struct watched_thread *thread)
{
	struct task_stat stat;
	if (!thread->wait_is_known && proc_poll_inspect(&rounds->poll, process, thread, &stat)) {
		// One that is still being woken, perhaps from our own stop, would be located as if blocked.
		if (stat.state != 'R' && preview_wait(rounds, process, thread) == TASK_UNREADABLE)
			count_refusal(rounds, process);
		else if (!thread->wait_is_known)
			stop_if_running(rounds, process, thread);
	}
	if (!thread->wait_is_known)
		return;
	struct event event = sample_of(rounds, process, thread);
	event.sample.waiting = true;
	event.sample.role = SAMPLE_REPEAT;
	handoff_add(rounds->poll.handoff, &event);
	thread->owed_ns -= (int64_t)event.sample.weight;
}

static void sample_cpu(struct rounds *rounds, struct watched_process *process, struct watched_thread *thread)
{
	struct task_stat stat;
	if (thread->has_run && proc_poll_inspect(&rounds->poll, process, thread, &stat) && stat.state == 'R')
		stop_if_running(rounds, process, thread);
}

void rounds_run_one(struct rounds *rounds, uint64_t elapsed_ns)
{
	struct proc_poll *poll = &rounds->poll;
	bool sink_is_ready = handoff_is_idle(poll->handoff);

	// What cannot be sampled now stays owed, and what changes meanwhile is found later.
	rounds->unpolled_ns += elapsed_ns;
	if (handoff_is_full(poll->handoff))
		return;
	proc_poll_update(poll, rounds->unpolled_ns);
	rounds->unpolled_ns = 0;

	map_for_each(entry, &poll->processes) {
		struct watched_process *process = entry->pointer;
		if (process->held && !sink_is_ready)
			continue;
		vec_for_each(thread, &process->threads) {
			if (thread->owed_ns <= 0 || tracer_awaits(&rounds->tracer, thread->tid))
				continue;
			if (!thread->wait_is_known)
				tracer_collect(&rounds->tracer);
			(poll->wall ? sample_wall : sample_cpu)(rounds, process, thread);
		}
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
	vec_free(&rounds->tracer.awaited);
	pthread_mutex_destroy(&rounds->tracer.lock);
}
