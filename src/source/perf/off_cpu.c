#include "source/perf/off_cpu.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/marker_kinds.h"
#include "os/task.h"

/* A longer wait is given in pieces, so that each part of a recording has its share. */
#define PIECE_NS NS_PER_S

/* A wait that has lasted this long is worth reading from outside. */
#define LONG_WAIT_NS (2 * NS_PER_MS)
#define POLL_INTERVAL_NS (10 * NS_PER_MS)
#define READING_TIME_NS NS_PER_MS // In each poll.

#define SHORTEST_CLASS_NS (16 * NS_PER_US)

enum { LENGTH_CLASSES = 16, HARMLESS_LOSS_PERCENT = 5 };

enum wait_kind { WAIT_BLOCKED, WAIT_WOKEN, WAIT_PREEMPTED, NOT_WAITING };

struct waiter {
	pid_t pid, tid;
	enum wait_kind kind;
	uint64_t since_ns;
	bool has_stack; // The sink has the preview of this wait.
	bool was_read; // From outside, or that was tried.
	bool is_assumed; // No record has told of this wait, and the thread may be running.
	uint64_t owed_blocked_ns[LENGTH_CLASSES], owed_woken_ns,
		owed_preempted_ns; // It has had no stack yet.
};

struct off_cpu {
	struct event_sink *sink;
	struct capturer *capturer;
	uint32_t stream, stack_size;
	struct map waiters; // By tid.
	uint64_t start_ns, poll_at_ns;
	uint64_t records_read, records_lost;

	// Previews from outside, which wait for the records from before them.
	struct event_batch *read;
	size_t read_taken;
	uint8_t stack[MAX_STACK_COPY];
};

struct off_cpu *off_cpu_create(struct event_sink *sink, uint32_t stream, uint32_t stack_size)
{
	struct off_cpu *off_cpu = NEW(struct off_cpu);
	off_cpu->sink = sink;
	off_cpu->capturer = sink->create_capturer(sink);
	off_cpu->stream = stream;
	off_cpu->stack_size = stack_size;
	off_cpu->read = NEW(struct event_batch);
	return off_cpu;
}

void off_cpu_destroy(struct off_cpu *off_cpu)
{
	map_for_each(entry, &off_cpu->waiters)
		free(entry->pointer);
	map_deinit(&off_cpu->waiters);
	event_batch_destroy(off_cpu->read);
	off_cpu->capturer->destroy(off_cpu->capturer);
	free(off_cpu);
}

static struct waiter *waiter_of(struct off_cpu *off_cpu, pid_t pid, pid_t tid)
{
	struct map_entry *entry = map_insert(&off_cpu->waiters, (uint32_t)tid);
	if (!entry->pointer)
		entry->pointer = xmemdup(&(struct waiter){ pid, tid, NOT_WAITING }, sizeof(struct waiter));
	return entry->pointer;
}

static struct event sample_of(const struct off_cpu *off_cpu, const struct waiter *waiter,
			      enum sample_role role, uint64_t time_ns)
{
	return (struct event){ EVENT_SAMPLE, time_ns, waiter->pid, waiter->tid,
			       .sample = { off_cpu->stream, .role = role, .waiting = true } };
}

static void send(struct off_cpu *off_cpu, struct event event, enum wait_kind kind, uint64_t *owed_ns)
{
	event.sample.label =
		(struct label){ LABEL_WAIT, kind == WAIT_BLOCKED ? WAIT_IS_BLOCKED : WAIT_IS_QUEUEING };
	event.sample.weight = *owed_ns;
	if (*owed_ns)
		off_cpu->sink->handle(off_cpu->sink, &event);
	*owed_ns = 0;
}

/* How long a thread blocks depends on its stack. How long it queues depends on other threads. */
static uint64_t *owed_time(struct waiter *waiter, uint64_t length_ns)
{
	if (waiter->kind != WAIT_BLOCKED)
		return waiter->kind == WAIT_WOKEN ? &waiter->owed_woken_ns : &waiter->owed_preempted_ns;
	size_t doublings = 0;
	while (doublings < LENGTH_CLASSES - 1 && length_ns > SHORTEST_CLASS_NS << doublings)
		doublings++;
	return &waiter->owed_blocked_ns[doublings];
}

/* Accounts for the wait up to @p time_ns. */
static void settle(struct off_cpu *off_cpu, struct waiter *waiter, uint64_t time_ns)
{
	if (waiter->kind == NOT_WAITING || waiter->is_assumed)
		return;
	uint64_t length_ns = time_before(time_ns, MAX(waiter->since_ns, off_cpu->start_ns));
	uint64_t *owed_ns = owed_time(waiter, length_ns);
	*owed_ns += length_ns;
	waiter->since_ns = time_ns;
	if (waiter->has_stack)
		send(off_cpu, sample_of(off_cpu, waiter, SAMPLE_REPEAT, time_ns), waiter->kind, owed_ns);
	else if (length_ns >= PIECE_NS)
		send(off_cpu, sample_of(off_cpu, waiter, SAMPLE_WHOLE, time_ns), waiter->kind, owed_ns);
}

static void send_without_stack(struct off_cpu *off_cpu, struct waiter *waiter, uint64_t time_ns)
{
	struct event event = sample_of(off_cpu, waiter, SAMPLE_WHOLE, time_ns);
	for (size_t i = 0; i < LENGTH_CLASSES; i++)
		send(off_cpu, event, WAIT_BLOCKED, &waiter->owed_blocked_ns[i]);
	send(off_cpu, event, WAIT_WOKEN, &waiter->owed_woken_ns);
	send(off_cpu, event, WAIT_PREEMPTED, &waiter->owed_preempted_ns);
}

static void begin_wait(struct waiter *waiter, enum wait_kind kind, uint64_t time_ns)
{
	waiter->kind = kind;
	waiter->since_ns = time_ns;
	waiter->was_read = waiter->is_assumed = false;
}

static void assume_wait(struct waiter *waiter, uint64_t time_ns)
{
	begin_wait(waiter, WAIT_BLOCKED, time_ns);
	waiter->is_assumed = true;
	waiter->has_stack = false;
}

static void on_attach(struct off_cpu *off_cpu, const struct event *event)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(event->pid, &tids);
	vec_for_each(tid, &tids) {
		if (!map_find(&off_cpu->waiters, (uint32_t)*tid))
			assume_wait(waiter_of(off_cpu, event->pid, *tid), event->time_ns);
	}
}

static void on_lost_switches(struct off_cpu *off_cpu, const struct event *event)
{
	off_cpu->records_lost += event->lost;
	if (100 * off_cpu->records_lost > HARMLESS_LOSS_PERCENT * off_cpu->records_read)
		off_cpu->sink->note(
			off_cpu->sink, NOTE_WARNING,
			"context switches came faster than jitsight could read them, so some waits are "
			"missing or too long; leave it more CPU time, or use -e wall");

	map_for_each(entry, &off_cpu->waiters) {
		struct waiter *waiter = entry->pointer;
		if (waiter->is_assumed && !waiter->was_read)
			continue;
		settle(off_cpu, waiter, event->time_ns);
		assume_wait(waiter, event->time_ns);
	}
}

static void on_switch(struct off_cpu *off_cpu, const struct event *event)
{
	if (event->scheduling == THREAD_BLOCKS || event->scheduling == THREAD_IS_PREEMPTED) {
		begin_wait(waiter_of(off_cpu, event->pid, event->tid),
			   event->scheduling == THREAD_BLOCKS ? WAIT_BLOCKED : WAIT_PREEMPTED,
			   event->time_ns);
		return;
	}
	struct waiter *waiter = map_get(&off_cpu->waiters, (uint32_t)event->tid);
	if (!waiter || (event->scheduling == THREAD_IS_WOKEN && waiter->kind != WAIT_BLOCKED))
		return;
	settle(off_cpu, waiter, event->time_ns);
	waiter->is_assumed = false;
	waiter->since_ns = event->time_ns;
	waiter->kind = event->scheduling == THREAD_IS_WOKEN ? WAIT_WOKEN : NOT_WAITING;
	waiter->has_stack &= waiter->kind != NOT_WAITING;
}

static void forget(struct off_cpu *off_cpu, pid_t tid, uint64_t time_ns)
{
	AUTO_FREE struct waiter *waiter = map_remove(&off_cpu->waiters, (uint32_t)tid);
	if (waiter)
		send_without_stack(off_cpu, waiter, time_ns);
}

/* An exec ends all other threads, and its own may take another tid. */
static void forget_process(struct off_cpu *off_cpu, pid_t pid, uint64_t time_ns)
{
	AUTO_FREE struct pid_list tids = { 0 };
	map_for_each(entry, &off_cpu->waiters) {
		if (((const struct waiter *)entry->pointer)->pid == pid)
			vec_push(&tids, (pid_t)map_key(entry));
	}
	vec_for_each(tid, &tids)
		forget(off_cpu, *tid, time_ns);
}

static void take_read_stacks(struct off_cpu *off_cpu, uint64_t until_ns)
{
	for (; off_cpu->read_taken < off_cpu->read->events.count; off_cpu->read_taken++) {
		const struct event *preview = &off_cpu->read->events.items[off_cpu->read_taken].event;
		if (preview->time_ns > until_ns)
			return;
		struct waiter *waiter = map_get(&off_cpu->waiters, (uint32_t)preview->tid);
		if (!waiter || waiter->kind != WAIT_BLOCKED || waiter->has_stack)
			continue;
		waiter->is_assumed = false;
		waiter->has_stack = true;
		off_cpu->sink->handle(off_cpu->sink, preview);
	}
}

void off_cpu_handle(struct off_cpu *off_cpu, const struct event *event)
{
	if (event->kind != EVENT_ATTACH)
		take_read_stacks(off_cpu, event->time_ns);
	if (event->kind == EVENT_LOST_SWITCHES) {
		on_lost_switches(off_cpu, event);
		return;
	}
	if (event->kind == EVENT_SCHEDULING) {
		off_cpu->records_read++;
		if (event->tid > 0)
			on_switch(off_cpu, event);
		return;
	}

	if (event->kind == EVENT_SAMPLE && event->sample.role == SAMPLE_PREVIEW) {
		if (event->tid <= 0)
			return;
		waiter_of(off_cpu, event->pid, event->tid)->has_stack = true;
	} else if (event->kind == EVENT_ATTACH) {
		on_attach(off_cpu, event);
	} else if (event->kind == EVENT_EXIT) {
		forget(off_cpu, event->tid, event->time_ns);
	} else if (event->kind == EVENT_EXEC || event->kind == EVENT_DETACH) {
		forget_process(off_cpu, event->pid, event->time_ns);
	}
	off_cpu->sink->handle(off_cpu->sink, event);
}

void off_cpu_start(struct off_cpu *off_cpu)
{
	off_cpu->start_ns = clock_now_ns();
}

/* What was read counts only if the thread has not run meanwhile. */
static void read_from_outside(struct off_cpu *off_cpu, struct waiter *waiter)
{
	waiter->was_read = true;
	AUTO_FREE char *path = xasprintf("/proc/%d/task", waiter->pid);
	AUTO_FD tasks_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD usage_fd = task_open_usage(tasks_fd, waiter->tid);
	struct task_usage before, after;
	if (!task_read_usage(usage_fd, &before))
		return;
	struct event event = sample_of(off_cpu, waiter, SAMPLE_PREVIEW, clock_now_ns());
	if (task_locate(tasks_fd, waiter->tid, &event.sample.regs, NULL) != TASK_BLOCKED)
		return;

	sample_copy_stack(&event, off_cpu->stack, off_cpu->stack_size);
	UNUSED SCOPED(capture) capture = capture_if_needed(off_cpu->capturer, &event);
	if (task_read_usage(usage_fd, &after) && after.turns == before.turns)
		event_batch_add(off_cpu->read, &event);
}

void off_cpu_poll(struct off_cpu *off_cpu, uint64_t until_ns)
{
	take_read_stacks(off_cpu, until_ns);
	if (until_ns < off_cpu->poll_at_ns || off_cpu->read_taken < off_cpu->read->events.count)
		return;
	event_batch_destroy(off_cpu->read);
	off_cpu->read = NEW(struct event_batch);
	off_cpu->read_taken = 0;
	off_cpu->poll_at_ns = until_ns + POLL_INTERVAL_NS;

	uint64_t read_until_ns = clock_now_ns() + READING_TIME_NS;
	map_for_each(entry, &off_cpu->waiters) {
		struct waiter *waiter = entry->pointer;
		uint64_t length_ns = time_before(until_ns, waiter->since_ns);
		bool lacks_stack = waiter->kind == WAIT_BLOCKED && !waiter->has_stack && !waiter->was_read;
		if (lacks_stack && length_ns >= LONG_WAIT_NS && clock_now_ns() < read_until_ns)
			read_from_outside(off_cpu, waiter);
		else if (!lacks_stack && length_ns >= PIECE_NS)
			settle(off_cpu, waiter, until_ns);
	}
}

void off_cpu_finish(struct off_cpu *off_cpu, uint64_t end_ns)
{
	take_read_stacks(off_cpu, end_ns);
	map_for_each(entry, &off_cpu->waiters) {
		struct waiter *waiter = entry->pointer;
		settle(off_cpu, waiter, end_ns);
		send_without_stack(off_cpu, waiter, end_ns);
		waiter->kind = NOT_WAITING;
	}
}
