#include "convert/converter.h"

#include "convert/process_state.h"
#include "recording/format.h"

/* Old claims are kept a while, for records that a producer had buffered. */
#define CLAIM_MEMORY_NS (2 * NS_PER_S)

#define CALM_AFTER_NS (2 * NS_PER_S)

struct tracker {
	struct event_sink sink;
	struct tracker_options options;
	struct space_context context;
	struct map spaces; // By pid.
	VEC(struct stream) streams;
	uint64_t batch, last_event_ns, last_urgent_ns;
	struct tracker_totals totals;
};

static struct tracker *self(struct event_sink *sink)
{
	return container_of(sink, struct tracker, sink);
}

static void publish_stream(struct tracker *tracker, uint32_t number)
{
	findings_add(
		tracker->context.findings,
		&(struct finding){ FINDING_STREAM, .stream = { number, tracker->streams.items[number] } });
}

static uint32_t add_stream(struct event_sink *sink, const struct stream *stream)
{
	struct tracker *tracker = self(sink);
	uint32_t number = (uint32_t)tracker->streams.count;
	vec_push(&tracker->streams, *stream);
	publish_stream(tracker, number);
	return number;
}

static void begin_batch(struct event_sink *sink)
{
	self(sink)->batch++;
}

void tracker_note(struct tracker *tracker, enum note_level level, const char *text)
{
	space_context_note(&tracker->context, level, text);
}

static void note(struct event_sink *sink, const char *text)
{
	tracker_note(self(sink), NOTE_INFO, text);
}

static void count(struct tracker *tracker, const char *counter, uint64_t amount)
{
	findings_add(tracker->context.findings,
		     &(struct finding){ FINDING_COUNT, .text = (char *)counter, .amount = amount });
}

static void lose_samples(struct tracker *tracker, uint64_t amount)
{
	tracker->totals.lost += amount;
	count(tracker, COUNTER_LOST, amount);
}

struct space *tracker_space(const struct tracker *tracker, pid_t pid)
{
	return map_get(&tracker->spaces, (uint32_t)pid);
}

static struct space *replace_space(struct tracker *tracker, const struct event *event,
				   const struct space *origin)
{
	struct space *space = space_create(&tracker->context, event->pid, origin, event->kind == EVENT_FORK,
					   event->time_ns);
	struct map_entry *entry = map_insert(&tracker->spaces, (uint32_t)event->pid);
	if (entry->pointer)
		space_destroy(entry->pointer);
	return entry->pointer = space;
}

/* A process that was never announced was running before, or its announcement was lost. */
static struct space *space_of(struct tracker *tracker, const struct event *event)
{
	struct space *space = tracker_space(tracker, event->pid);
	if (space)
		return space;
	space = replace_space(tracker, event, NULL);
	space->target.process->attached = true;
	if (tracker->options.live)
		space_read_proc(space, event->time_ns);
	return space;
}

static void on_fork(struct tracker *tracker, const struct event *event)
{
	struct space *parent = tracker_space(tracker, event->parent.pid);
	const struct thread *creator = parent ? map_get(&parent->threads, (uint32_t)event->parent.tid) : NULL;
	AUTO_FREE char *name = creator && creator->name ? xstrdup(creator->name) : NULL;

	bool new_process = event->pid != event->parent.pid && parent;
	struct space *space = new_process ? replace_space(tracker, event, parent) : space_of(tracker, event);
	if (space_thread(space, event->tid)->exited) // The tid is in use again.
		space_forget_ended_threads(space);
	space_thread(space, event->tid);
	if (name)
		space_rename_thread(space, event->tid, name);
}

static void on_sample(struct tracker *tracker, const struct event *event)
{
	struct space *space = space_of(tracker, event);
	space_prepare(space, tracker->batch);
	if (event->sample.role == SAMPLE_PREVIEW) {
		space_preview_sample(space, event);
		return;
	}
	if (space->target.files_behind) { // It might get the name of code that has gone.
		lose_samples(tracker, 1);
		return;
	}
	if (space_add_sample(space, event))
		tracker->last_urgent_ns = event->time_ns;
	tracker->totals.samples++;
}

static bool needs_held_samples(struct event_sink *sink, pid_t pid)
{
	const struct space *space = tracker_space(self(sink), pid);
	if (!space)
		return false;
	vec_for_each(slot, &space->runtimes) {
		if (slot->runtime && slot->runtime->needs_held_samples)
			return true;
	}
	return false;
}

static void on_lost_changes(struct tracker *tracker, const struct event *event)
{
	count(tracker, "lost_mapping_events", event->lost);
	map_for_each(entry, &tracker->spaces) {
		if (tracker->options.live)
			space_read_proc(entry->pointer, event->time_ns);
	}
}

static void handle(struct event_sink *sink, const struct event *event)
{
	struct tracker *tracker = self(sink);
	struct space *space = tracker_space(tracker, event->pid);
	tracker->last_event_ns = event->time_ns;
	// A process or a file may soon be gone, but a code cache that grows is no news.
	if (event->kind == EVENT_MMAP ? event->mmap.inode != 0 : event->kind != EVENT_SAMPLE)
		tracker->last_urgent_ns = event->time_ns;

	switch (event->kind) {
	case EVENT_SAMPLE:
		on_sample(tracker, event);
		break;
	case EVENT_MMAP:
		space_map(space_of(tracker, event), &event->mmap, event->time_ns);
		break;
	case EVENT_FORK:
		on_fork(tracker, event);
		break;
	case EVENT_EXEC:
		space_rename_thread(replace_space(tracker, event, space), event->tid, event->name);
		break;
	case EVENT_RENAME:
		space_rename_thread(space_of(tracker, event), event->tid, event->name);
		break;
	case EVENT_EXIT:
		if (space)
			space_end_thread(space, event->tid);
		break;
	case EVENT_ATTACH:
		space_prepare(space_of(tracker, event), tracker->batch);
		break;
	case EVENT_DETACH:
		if (space)
			space_destroy(map_remove(&tracker->spaces, (uint32_t)event->pid));
		break;
	case EVENT_LOST_SAMPLES:
		lose_samples(tracker, event->lost);
		break;
	case EVENT_LOST_CHANGES:
		on_lost_changes(tracker, event);
		break;
	}
}

struct tracker *tracker_create(const struct tracker_options *options)
{
	struct tracker *tracker = NEW(struct tracker);
	tracker->sink = (struct event_sink){ add_stream, begin_batch, handle, note, needs_held_samples };
	tracker->options = *options;
	tracker->context =
		(struct space_context){ &tracker->options.runtimes, options->live, options->all_claims,
					NEW(struct findings), .past = options->past };
	tracker->batch = 1;
	return tracker;
}

void tracker_finish(struct tracker *tracker)
{
	map_for_each(entry, &tracker->spaces)
		space_destroy(entry->pointer);
	map_deinit(&tracker->spaces);
}

void tracker_destroy(struct tracker *tracker)
{
	tracker_finish(tracker);
	findings_destroy(tracker->context.findings);
	image_cache_deinit(&tracker->context.images);
	map_deinit(&tracker->context.notes_seen);
	map_deinit(&tracker->context.spaces);
	vec_free(&tracker->streams);
	free(tracker);
}

struct event_sink *tracker_sink(struct tracker *tracker)
{
	return &tracker->sink;
}

bool tracker_is_calm(const struct tracker *tracker)
{
	return tracker->last_event_ns > tracker->last_urgent_ns + CALM_AFTER_NS;
}

void tracker_tend(struct tracker *tracker)
{
	AUTO_VEC(uint64_t) ended = { 0 };
	map_for_each(entry, &tracker->spaces) {
		// Between the exit of its last other thread and its exec, a process may seem to have none.
		struct space *space = entry->pointer;
		if (!space->running_threads && space->seemed_ended) {
			vec_push(&ended, map_key(entry));
			continue;
		}
		space->seemed_ended = !space->running_threads;
		if (space->running_threads && space->threads.count > 2 * space->running_threads)
			space_forget_ended_threads(space);
		space_poll(space, false);
		ledger_tidy(space->ledger, time_before(tracker->last_event_ns, CLAIM_MEMORY_NS));
	}
	vec_for_each(pid, &ended)
		space_destroy(map_remove(&tracker->spaces, *pid));
}

struct findings *tracker_take_findings(struct tracker *tracker)
{
	struct findings *taken = tracker->context.findings;
	tracker->context.findings = NEW(struct findings);
	return taken;
}

size_t tracker_findings_size(const struct tracker *tracker)
{
	return findings_size(tracker->context.findings);
}

void tracker_begin_period(struct tracker *tracker)
{
	map_clear(&tracker->context.notes_seen);
	for (uint32_t i = 0; i < tracker->streams.count; i++)
		publish_stream(tracker, i);
	map_for_each(entry, &tracker->spaces)
		space_begin_period(entry->pointer);
}

struct tracker_totals tracker_totals(const struct tracker *tracker)
{
	return tracker->totals;
}
