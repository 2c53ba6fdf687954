/* Reads the threads one after another, and unwinds each at once, while what it points to is still there. */
#include "base/text.h"
#include "base/thread.h"
#include "convert/process_state.h"
#include "dump/session.h"
#include "source/ptrace/tracer.h"

#define PAUSE_POLL_NS (5 * NS_PER_MS)

/* The first walk may be slow, or may only find out what has to be captured. */
enum { MAX_READINGS = 3 };

bool dump_wait_for_collector(struct dump_session *session, uint64_t since_ns)
{
	if (!session->patience_ns)
		return false;
	thread_sleep(PAUSE_POLL_NS);
	session->patience_ns = time_before(session->patience_ns, clock_now_ns() - since_ns);
	return true;
}

static char *printable_or_null(const char *text)
{
	return text ? text_printable(text) : NULL;
}

/* Copies the name and the lock. A virtual thread may be met twice, as it leaves its carrier. */
static void add_thread(struct dump_session *session, struct dumped_thread thread, const struct event *event,
		       struct frames frames)
{
	struct thread_dump *dump = session->dump;
	uint64_t key = key_of_thread(thread.own_tid, thread.virtual_id);
	if (map_find(&session->indexes, key))
		return;
	map_insert(&session->indexes, key)->value = dump->threads.count;

	AUTO_FREE char *index = xasprintf("%zu", dump->threads.count);
	process_state_add_sample_of(session->state, event,
				    &(struct sample_subject){ .detail = { LABEL_DUMPED, index },
							      .is_native = true,
							      .preview = &(struct preview){ frames } });
	thread.name = text_printable(thread.name);
	thread.lock.name = printable_or_null(thread.lock.name);
	thread.lock.holder = printable_or_null(thread.lock.holder);
	thread.kernel_stack = thread.kernel_stack ? xstrdup(thread.kernel_stack) : NULL;
	vec_push(&dump->threads, thread);
}

static bool has_mark(const struct frames *frames)
{
	vec_for_each(frame, frames) {
		if (frame->kind == FRAME_SOURCE && frame->function->name[0] == '[')
			return true;
	}
	return false;
}

static bool read_and_unwind(struct dump_session *session, pid_t tid, struct thread_reading *reading,
			    struct preview *preview)
{
	struct process_state *state = session->state;
	unsigned flags =
		session->options->frames == FRAMES_ALL ? READ_STOPS_INTERPRETER | READ_KERNEL_STACK : 0;
	for (unsigned readings = 1; thread_reader_read(session->reader, tid, flags, reading);) {
		if (reading->verdict == LOCK_UNREADABLE &&
		    dump_wait_for_collector(session, reading->event.time_ns))
			continue;
		process_state_poll(state, false);
		process_state_preview_sample(state, &reading->event, preview);
		if (!has_mark(&preview->frames) || readings == MAX_READINGS)
			return true;

		// It may be a thread that runs none of the interpreter's code.
		if (++readings == MAX_READINGS)
			flags |= READ_STOPS_INTERPRETER;
		if (reading->state == 'R')
			process_state_read_proc(state, clock_now_ns());
	}
	return false;
}

static enum dumped_state state_of(int letter, bool waits_for_lock)
{
	return letter == 'T' || letter == 't' ? DUMPED_STOPPED
	       : waits_for_lock		      ? DUMPED_BLOCKED
	       : letter == 'R'		      ? DUMPED_RUNNING
	       : letter == 'D'		      ? DUMPED_UNINTERRUPTIBLE
					      : DUMPED_WAITING;
}

/* Only the stack can tell whether a futex is a lock of the C library. */
static void name_native_lock(struct process_state *state, struct thread_reading *reading,
			     const struct frames *frames)
{
	struct lock_wait *lock = &reading->lock;
	if (reading->verdict != LOCK_WAITING || lock->name)
		return;
	bool has_holder = process_state_name_own_tid(state, lock->holder_tid, reading->event.time_ns);
	lock->name = native_lock_name(&state->native_locks, state->target.process, lock, frames, has_holder);
	lock->remote_addr = lock->futex_addr;
}

static void warn_of_flaws(struct dump_session *session, const struct thread_reading *reading)
{
	struct target *target = &session->state->target;
	const struct sample_event *sample = &reading->event.sample;
	if (!sample->regs.known && !sample->capture) {
		SCOPED(error) denial = tracer_check(reading->event.pid);
		target_note(target, NOTE_WARNING,
			    "a running thread has no stack, since it could not be stopped%s%s",
			    denial ? ": " : "; ",
			    denial ? denial->message : "end any tracer that has it, or try again");
	}
	if (reading->verdict == LOCK_UNREADABLE)
		target_note(target, NOTE_WARNING,
			    "locks may be missing, since the collector is moving objects; try again when its "
			    "pause is over");
}

static void read_thread(struct dump_session *session, pid_t tid)
{
	struct process_state *state = session->state;
	CLEANUP(thread_reading_deinit) struct thread_reading reading = { 0 };
	CLEANUP(preview_deinit) struct preview preview = { 0 };
	pid_t own_tid = process_own_tid(state->target.process, tid);
	if (!own_tid || !read_and_unwind(session, tid, &reading, &preview))
		return;
	warn_of_flaws(session, &reading);
	name_native_lock(state, &reading, &preview.frames);

	bool waits_for_lock = reading.verdict == LOCK_WAITING && reading.lock.name;
	struct dumped_thread thread = { .tid = tid,
					own_tid,
					.state = state_of(reading.state, waits_for_lock),
					.lock = waits_for_lock ? reading.lock : (struct lock_wait){ 0 },
					.kernel_stack = reading.kernel_stack };
	struct frames frames = preview.frames;
	size_t carried = preview.virtual.own_frames;
	if (carried && carried < frames.count) {
		thread.name = preview.virtual.name;
		thread.virtual_id = preview.virtual.id;
		add_thread(session, thread, &reading.event, (struct frames){ frames.items, carried });
		thread = (struct dumped_thread){ .tid = tid,
						 own_tid,
						 .state = state_of(reading.state, false) };
		frames = (struct frames){ frames.items + carried, frames.count - carried };
	}
	thread.name = (char *)process_state_name_thread(state, tid, reading.event.time_ns);
	add_thread(session, thread, &reading.event, frames);
}

static void add_unmounted(struct dump_session *session)
{
	if (!dump_read_unmounted(session))
		target_note(&session->state->target, NOTE_WARNING,
			    "virtual threads may be missing, since the collector is moving objects; try "
			    "again when it has less to do");
	pid_t pid = session->state->target.process->pid;
	struct event event = { EVENT_SAMPLE, clock_now_ns(), pid, pid };
	vec_for_each(sample, &session->unmounted.samples) {
		int letter = session->is_stopped ? 'T' : sample->waiting ? 'S' : 'R';
		struct dumped_thread thread = { sample->thread.name, .virtual_id = sample->thread.id,
						state_of(letter, sample->lock.name), sample->lock };
		add_thread(session, thread, &event,
			   (struct frames){ session->unmounted.frames.items + sample->first_frame,
					    sample->frame_count });
	}
}

void dump_read_threads(struct dump_session *session)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(session->state->target.process->pid, &tids);
	vec_for_each(tid, &tids)
		read_thread(session, *tid);
	add_unmounted(session);
}
