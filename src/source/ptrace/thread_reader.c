#include "source/ptrace/thread_reader.h"

#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "source/ptrace/preempt.h"
#include "source/ptrace/tracer.h"

/* A thread stops when it next leaves the kernel, and that may be never. */
#define LONGEST_STOP_WAIT_NS NS_PER_S

enum { MAX_ATTEMPTS = 64, MAX_STACK_SIZE = 8 << 20 };

struct thread_reader {
	struct event_sink *sink;
	struct capturer *capturer;
	struct watched_process process; // Only its pid and its folder.
	VEC(uint64_t) mapping_ends;
	uint8_t *stack, witness[WITNESS_SIZE];
};

enum attempt_result { ATTEMPT_DONE, ATTEMPT_AGAIN, ATTEMPT_IMPOSSIBLE };

/* One attempt at one thread. */
struct read_attempt {
	struct thread_reader *reader;
	struct thread_reading *reading;
	struct watched_thread thread;
	struct task_stat stat;
	unsigned flags;
	struct tracer tracer;
	bool has_cut_write;
	enum attempt_result result;
};

void thread_reading_deinit(struct thread_reading *reading)
{
	capture_drop(reading->event.sample.capture);
	lock_wait_deinit(&reading->lock);
	free(reading->kernel_stack);
	*reading = (struct thread_reading){ 0 };
}

static void add_mapping_end(void *context, const struct mmap_event *mapping, UNUSED bool executable)
{
	vec_push(&((struct thread_reader *)context)->mapping_ends, mapping->start + mapping->size);
}

struct thread_reader *thread_reader_create(struct event_sink *sink, pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
	struct thread_reader *reader = NEW(struct thread_reader);
	*reader = (struct thread_reader){ sink,
					  sink->create_capturer(sink),
					  { pid, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) },
					  .stack = xmalloc(MAX_STACK_SIZE) };
	proc_visit_mappings(proc_living_thread(pid), add_mapping_end, reader);
	return reader;
}

void thread_reader_destroy(struct thread_reader *reader)
{
	reader->capturer->destroy(reader->capturer);
	fd_close(&reader->process.tasks_fd);
	vec_free(&reader->mapping_ends);
	free(reader->stack);
	free(reader);
}

/* There is no earlier sample to tell how deep the stack is, so it is copied to the end of its mapping. */
static void copy_stack(struct thread_reader *reader, struct event *event)
{
	struct sample_event *sample = &event->sample;
	uint64_t sp = sample->regs.value[REG_SP];
	size_t at = vec_partition_point(&reader->mapping_ends, end, *end <= sp);
	uint64_t size =
		at < reader->mapping_ends.count ? reader->mapping_ends.items[at] - sp : MAX_STACK_SIZE;
	sample_copy_stack(event, reader->stack, MIN(MAX(size, MAX_STACK_COPY), MAX_STACK_SIZE));
	if (task_read_memory(event->tid, witness_start(sample->regs.value[REG_PC]), reader->witness,
			     WITNESS_SIZE))
		sample->witness = reader->witness;
}

static enum lock_verdict find_lock(struct thread_reader *reader, struct lock_query *query,
				   struct lock_wait *wait_out)
{
	query->is_thorough = true;
	enum lock_verdict verdict = reader->capturer->find_lock(reader->capturer, query);
	*wait_out = query->wait;
	return verdict;
}

/* For a thread that stands still, and whose registers are in its sample as far as they can be had. */
static void copy_thread(struct read_attempt *attempt, struct futex_call futex)
{
	struct thread_reader *reader = attempt->reader;
	struct thread_reading *reading = attempt->reading;
	struct event *event = &reading->event;
	event->time_ns = clock_now_ns();
	if (event->sample.regs.known)
		copy_stack(reader, event);
	capture_if_needed(reader->capturer, event);
	reading->verdict =
		find_lock(reader, &(struct lock_query){ event->pid, event->tid, futex }, &reading->lock);
}

static bool has_run_since(const struct read_attempt *attempt, struct task_usage before)
{
	struct task_usage now;
	return !proc_poll_read_usage(&attempt->reader->process, &attempt->thread, &now) ||
	       now.turns != before.turns;
}

static enum attempt_result read_in_place(struct read_attempt *attempt)
{
	const struct watched_process *process = &attempt->reader->process;
	struct thread_reading *reading = attempt->reading;
	pid_t tid = attempt->thread.tid;
	struct task_usage usage;
	struct futex_call futex = { 0 };
	if (!proc_poll_read_usage(process, &attempt->thread, &usage) ||
	    task_locate(process->tasks_fd, tid, &reading->event.sample.regs, &futex) != TASK_BLOCKED)
		return ATTEMPT_AGAIN;
	copy_thread(attempt, futex);
	if (attempt->flags & READ_KERNEL_STACK)
		reading->kernel_stack = file_read_text("/proc/%d/task/%d/stack", process->pid, tid);
	return has_run_since(attempt, usage) ? ATTEMPT_AGAIN : ATTEMPT_DONE;
}

static void *preempt(void *argument)
{
	struct read_attempt *attempt = argument;
	if (!thread_preempt_always())
		thread_preempt_briefly();
	struct task_usage usage;
	enum preemption result =
		preempt_thread(&attempt->reader->process, &attempt->thread, attempt->stat.cpu, false, &usage);
	if (result == PREEMPTED)
		copy_thread(attempt, (struct futex_call){ 0 });
	attempt->result = result == PREEMPTION_IMPOSSIBLE			  ? ATTEMPT_IMPOSSIBLE
			  : result == PREEMPTED && !has_run_since(attempt, usage) ? ATTEMPT_DONE
										  : ATTEMPT_AGAIN;
	return NULL;
}

static void on_stop(struct tracer *tracer, const struct stopped_thread *stopped)
{
	struct read_attempt *attempt = container_of(tracer, struct read_attempt, tracer);
	if (stopped->id.tid != attempt->thread.tid)
		return;
	attempt->has_cut_write = tracer_has_cut_write(attempt->reader->process.tasks_fd, stopped);
	attempt->reading->event.sample.regs = stopped->regs;
	copy_thread(attempt, (struct futex_call){ 0 });
	attempt->result = ATTEMPT_DONE;
}

/* A stop begins the timeout of some waits again, so the state is checked at the last moment. */
static void *stop(void *argument)
{
	struct read_attempt *attempt = argument;
	const struct watched_process *process = &attempt->reader->process;
	struct tracer *tracer = &attempt->tracer;
	struct task_stat stat;
	attempt->result = ATTEMPT_AGAIN;
	if (!task_read_stat(process->tasks_fd, attempt->thread.tid, &stat) ||
	    stat.state != attempt->stat.state)
		return NULL;

	*tracer = (struct tracer){ on_stop, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (tracer_interrupt(tracer, (struct tracee){ process->pid, attempt->thread.tid }) != 0)
		return NULL;
	attempt->result = ATTEMPT_IMPOSSIBLE;
	for (uint64_t until_ns = clock_now_ns() + LONGEST_STOP_WAIT_NS;
	     tracer->awaited.count && clock_now_ns() < until_ns;)
		tracer_wait(tracer, until_ns);
	vec_free(&tracer->awaited);
	return NULL;
}

/*
 * The end of that thread undoes its pinning, and releases a tracee that has not stopped yet. Ctrl-Z waits
 * meanwhile, or the tracee would stay stopped for as long as we do.
 */
static enum attempt_result on_own_thread(void *(*run)(void *), struct read_attempt *attempt)
{
	sigset_t signals, before;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &signals, &before);
	pthread_t thread;
	SCOPED(error) err = thread_start("stop", run, attempt, &thread);
	if (!err)
		pthread_join(thread, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	struct event_sink *sink = attempt->reader->sink;
	if (err || attempt->has_cut_write)
		sink->note(sink, NOTE_WARNING,
			   err ? err->message
			       : "a stop made a large write return early, as a signal would; check that the "
				 "program writes the rest, as `python -u` does not");
	return err ? ATTEMPT_IMPOSSIBLE : attempt->result;
}

static enum attempt_result try_reading(struct read_attempt *attempt)
{
	struct capturer *capturer = attempt->reader->capturer;
	if (attempt->stat.state == 'R') {
		bool is_spared = !(attempt->flags & READ_STOPS_INTERPRETER) &&
				 capturer->needs(capturer, &attempt->reading->event) & CAPTURE_NO_STOP;
		return on_own_thread(is_spared ? preempt : stop, attempt);
	}

	// /proc gives two registers, which are too few in the middle of generated code. The thread stays
	// stopped.
	bool needs_registers = attempt->stat.state == 'T' &&
			       !task_is_in_syscall(attempt->reader->process.tasks_fd, attempt->thread.tid);
	return needs_registers && on_own_thread(stop, attempt) == ATTEMPT_DONE ? ATTEMPT_DONE
									       : read_in_place(attempt);
}

bool thread_reader_read(struct thread_reader *reader, pid_t tid, unsigned flags,
			struct thread_reading *reading)
{
	enum attempt_result result = ATTEMPT_AGAIN;
	for (unsigned attempts = 0;; attempts++) {
		struct read_attempt attempt = { reader, reading, { tid, .usage_fd = -1 }, .flags = flags };
		thread_reading_deinit(reading);
		if (!task_read_stat(reader->process.tasks_fd, tid, &attempt.stat) ||
		    strchr("ZX", attempt.stat.state))
			return false;
		reading->state = attempt.stat.state;
		reading->event = (struct event){ EVENT_SAMPLE, clock_now_ns(), reader->process.pid, tid,
						 .sample.is_thorough = true };
		if (result == ATTEMPT_IMPOSSIBLE || attempts == MAX_ATTEMPTS)
			return true;
		result = try_reading(&attempt);
		if (result == ATTEMPT_DONE)
			return true;
	}
}

enum lock_verdict thread_reader_find_lock(struct thread_reader *reader, pid_t tid, struct lock_wait *wait_out)
{
	struct lock_query query = { reader->process.pid, tid };
	task_locate(reader->process.tasks_fd, tid, &(struct regs){ 0 }, &query.futex);
	return find_lock(reader, &query, wait_out);
}

uint64_t thread_reader_idle_mark(struct thread_reader *reader, pid_t tid)
{
	struct task_usage usage;
	bool is_idle = proc_poll_read_usage(&reader->process, &(struct watched_thread){ tid, -1 }, &usage) &&
		       task_locate(reader->process.tasks_fd, tid, &(struct regs){ 0 }, NULL) == TASK_BLOCKED;
	return is_idle ? usage.turns + 1 : 0;
}
