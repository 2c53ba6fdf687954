#include "dump/thread_dump.h"

#include "base/text.h"
#include "base/thread.h"
#include "convert/process_state.h"
#include "dump/session.h"
#include "os/descriptors.h"
#include "source/ptrace/tracer.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define ANSWER_WAIT_NS (5 * NS_PER_S)
#define ANSWER_POLL_NS (5 * NS_PER_MS)

static void session_deinit(struct dump_session *session)
{
	if (session->reader)
		thread_reader_destroy(session->reader);
	unmounted_threads_deinit(&session->unmounted);
	converter_destroy(session->converter);
	map_deinit(&session->indexes);
}

/* Some runtimes name their code only when asked, and then map the file that they write. */
static void await_names(struct process_state *state)
{
	pid_t pid = state->target.process->pid;
	if (!state->target.requests)
		return;
	for (uint64_t until_ns = clock_now_ns() + ANSWER_WAIT_NS;
	     state->target.answers < state->target.requests && proc_is_running(pid) &&
	     clock_now_ns() < until_ns;) {
		thread_sleep(ANSWER_POLL_NS);
		process_state_poll(state, false);
	}
	process_state_read_proc(state, clock_now_ns());
}

static void attach(struct dump_session *session, pid_t pid)
{
	struct event_sink *sink = converter_sink(session->converter);
	sink->add_stream(sink, &(struct stream){ STREAM_WALL, "wall", "stop" });
	sink->handle(sink, &(struct event){ EVENT_ATTACH, clock_now_ns(), pid, pid });
	session->state = converter_process(session->converter, pid);
	await_names(session->state);
	session->reader = thread_reader_create(sink, pid);
}

static void warn_of_unasked_names(struct profile *profile)
{
	vec_for_each(function, &profile->functions) {
		if (function->kind == NAME_UNNAMED && text_after(function->name, "[jit ")) {
			vec_push(&profile->notes,
				 (struct profile_note){
					 true,
					 "generated code is unnamed, and a stopped process cannot be asked "
					 "for names; resume it with SIGCONT" });
			return;
		}
	}
}

struct error *thread_dump_take(struct thread_dump *dump, pid_t pid, const struct thread_dump_options *options)
{
	TRY(proc_find_process(pid, &pid));
	pid_t tid = proc_living_thread(pid);
	uint64_t program = task_program(tid);
	struct proc_status status;
	if (program)
		TRY(tracer_check_reading(tid));
	if (!program || !listed_process_read(&dump->process, pid) || !proc_read_status(tid, &status))
		return error_new(ERROR_NOT_FOUND,
				 "process %d has no program, since it has just ended or is the kernel's; "
				 "`jitsight ps` lists those that have one",
				 pid);
	descriptors_raise_limit();

	// A stopped process would answer when we have gone, and leave its files behind.
	bool is_stopped = strchr("Tt", status.state);
	struct converter_options tracking = { .runtimes.read_only = options->read_only || is_stopped,
					      .live = true,
					      .cuts_stacks = true };
	CLEANUP(session_deinit)
	struct dump_session session = { dump, options, converter_create(&tracking),
					.is_stopped = status.state == 'T',
					.patience_ns = is_stopped ? 0 : PATIENCE_NS };
	attach(&session, pid);
	dump->wall_ns = clock_wall_ns();
	dump->frames = options->frames;
	dump_read_threads(&session);
	dump_find_deadlocks(&session);
	if (!dump->threads.count || task_program(proc_living_thread(pid)) != program)
		return error_new(
			ERROR_NOT_FOUND,
			"process %d ended, or began another program, while its threads were being read; "
			"`jitsight ps` lists those that run",
			pid);
	TRY(dump_name_stacks(&session));
	if (is_stopped && !options->read_only)
		warn_of_unasked_names(dump->profile);
	return NULL;
}

void thread_dump_deinit(struct thread_dump *dump)
{
	listed_process_deinit(&dump->process);
	vec_for_each(thread, &dump->threads) {
		free(thread->name);
		lock_wait_deinit(&thread->lock);
		free(thread->kernel_stack);
	}
	vec_free(&dump->threads);
	vec_for_each(deadlock, &dump->deadlocks)
		vec_free(deadlock);
	vec_free(&dump->deadlocks);
	if (dump->profile)
		profile_destroy(dump->profile);
}

const char *dumped_state_name(enum dumped_state state)
{
	static const char *const names[] = { "running", "blocked", "uninterruptible", "stopped", "waiting" };
	return names[state];
}
