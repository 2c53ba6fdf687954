#include "convert/converter.h"

#include "base/thread.h"
#include "capture/capturer.h"
#include "convert/process_state.h"
#include "os/proc.h"
#include "recording/format.h"

/* Old claims are kept a while, for records that a producer had buffered. */
#define CLAIM_MEMORY_NS (2 * NS_PER_S)

/*
 * Much of a sample's cost is that of waking with cold caches, so events are let wait. After one that should
 * not have, none does for a while. The wait then grows by a small part of the time, which bounds what the
 * next costs.
 */
#define NO_DELAY_NS (2 * NS_PER_S)
#define HIT_OR_WAIT_DELAY_NS (20 * NS_PER_MS)
enum { DELAY_GROWTH_DIVISOR = 50 };

/* How long a process that we leave is waited for: while others are being sampled, and at the end for all. */
#define DETACH_WAIT_NS (20 * NS_PER_MS)
#define LAST_DETACH_WAIT_NS (400 * NS_PER_MS)

/* Two samplers' events are not in step with each other. */
#define GONE_SLACK_NS NS_PER_S

struct converter {
	struct event_sink sink;
	struct converter_options options;
	struct process_context context;
	struct map processes; // By pid.
	VEC(struct stream) streams;
	uint64_t batch, last_event_ns;
	uint64_t delay_from_ns; // When the delay begins to grow.
	struct converter_totals totals;
	uint64_t lost_in_records;
	uint64_t thinned, compact; // Not yet in the records. There are too many for one each.
};

static struct converter *self(struct event_sink *sink)
{
	return container_of(sink, struct converter, sink);
}

static void publish_stream(struct converter *converter, uint32_t number)
{
	record_batch_add(converter->context.records,
			 &(struct batch_record){ BATCH_STREAM,
						 .stream = { number, converter->streams.items[number] } });
}

static uint32_t add_stream(struct event_sink *sink, const struct stream *stream)
{
	struct converter *converter = self(sink);
	uint32_t number = (uint32_t)converter->streams.count;
	vec_push(&converter->streams, *stream);
	publish_stream(converter, number);
	return number;
}

void converter_start_probes(struct converter *converter, const struct sampler *sampler,
			    const struct event_list *events)
{
	struct probes *probes = &converter->context.probes;
	probes->breakpoints = sampler->breakpoints;
	vec_for_each(event, events) {
		struct stream stream = { event_source_kind(event->source), event->name, sampler->ops->name };
		if (probes->breakpoints && event_source_is_probe(event->source))
			vec_push(&probes->events,
				 (struct probed_event){ *event, add_stream(&converter->sink, &stream) });
	}
}

void converter_end_probes(struct converter *converter)
{
	if (TAKE(converter->context.probes.breakpoints))
		probes_warn_of_unused(&converter->context);
}

static void begin_batch(struct event_sink *sink)
{
	self(sink)->batch++;
}

void converter_note(struct converter *converter, enum note_level level, const char *text)
{
	process_context_note(&converter->context, level, text);
}

static void note(struct event_sink *sink, enum note_level level, const char *text)
{
	converter_note(self(sink), level, text);
}

void converter_count(struct converter *converter, const char *counter, uint64_t amount)
{
	record_batch_add(converter->context.records,
			 &(struct batch_record){ BATCH_COUNT, .text = (char *)counter, .amount = amount });
}

struct process_state *converter_process(const struct converter *converter, pid_t pid)
{
	return map_get(&converter->processes, (uint32_t)pid);
}

static struct process_state *replace_process(struct converter *converter, const struct event *event,
					     const struct process_state *origin)
{
	struct process_state *state = process_state_create(&converter->context, event->pid, origin,
							   event->kind == EVENT_FORK, event->time_ns);
	struct map_entry *entry = map_insert(&converter->processes, (uint32_t)event->pid);
	if (entry->pointer)
		process_state_destroy(entry->pointer, 0);
	return entry->pointer = state;
}

static void remove_process(struct converter *converter, pid_t pid, uint64_t wait_until_ns)
{
	process_state_destroy(map_remove(&converter->processes, (uint32_t)pid), wait_until_ns);
}

/* A process that was never announced was running before, or its announcement was lost. */
static struct process_state *state_of(struct converter *converter, const struct event *event)
{
	struct process_state *state = converter_process(converter, event->pid);
	if (state)
		return state;
	state = replace_process(converter, event, NULL);
	state->target.process->attached = true;
	if (converter->options.live)
		process_state_read_proc(state, event->time_ns);
	return state;
}

static void on_fork(struct converter *converter, const struct event *event)
{
	struct process_state *parent = converter_process(converter, event->parent.pid);
	if (parent && event->time_ns < parent->events_from_ns)
		parent = NULL;
	const struct thread *creator = parent ? map_get(&parent->threads, (uint32_t)event->parent.tid) : NULL;
	AUTO_FREE char *name = creator && creator->name ? xstrdup(creator->name) : NULL;

	bool new_process = event->pid != event->parent.pid && parent;
	struct process_state *state =
		new_process ? replace_process(converter, event, parent) : state_of(converter, event);
	if (process_state_thread(state, event->tid)->exited) // The tid is in use again.
		process_state_forget_ended_threads(state);
	process_state_thread(state, event->tid);
	if (name)
		process_state_rename_thread(state, event->tid, name);
}

static struct capturer *create_capturer(struct event_sink *sink)
{
	return capturer_create(&self(sink)->context.capture_plans);
}

static bool wants_captures(struct event_sink *sink)
{
	return self(sink)->context.capture_plans.wishes;
}

static void count_flaws(struct converter *converter, const struct sample_event *sample)
{
	if (sample->capture_missed)
		converter_count(converter, COUNTER_MISSED_CAPTURES, 1);
	if (sample->left_out)
		converter_count(converter, COUNTER_LEFT_OUT, sample->left_out);
	converter->thinned += sample->thinned;
	converter->compact += sample->is_compact;
	if (sample->displaced)
		converter_count(converter, COUNTER_DISPLACED, 1);
}

/* The process may have ended since. */
static void on_unmounted(struct converter *converter, struct process_state *state, const struct event *event)
{
	if (!state)
		return;
	process_state_prepare(state, converter->batch);
	converter->totals.samples += process_state_add_unmounted(state, event);
}

static void on_lock(struct converter *converter, struct process_state *state, const struct event *event)
{
	if (!state)
		return;
	process_state_prepare(state, converter->batch);
	converter->totals.samples += process_state_add_lock_sample(state, event);
}

static void limit_delay(struct converter *converter, const struct event *event, uint64_t max_delay_ns)
{
	uint64_t from_ns = max_delay_ns ? time_before(event->time_ns, max_delay_ns * DELAY_GROWTH_DIVISOR)
					: event->time_ns + NO_DELAY_NS;
	converter->delay_from_ns = MAX(converter->delay_from_ns, from_ns);
}

static void on_sample(struct converter *converter, const struct event *event)
{
	struct process_state *state = state_of(converter, event);
	process_state_prepare(state, converter->batch);
	if (event->sample.role == SAMPLE_PREVIEW) {
		process_state_preview_sample(state, event, process_state_wait(state, event));
		return;
	}
	if (event->sample.role == SAMPLE_HIT) {
		converter->totals.samples += probes_handle_hit(state, event);
		return;
	}
	limit_delay(converter, event, process_state_add_sample(state, event));
	converter->totals.samples++;
	count_flaws(converter, &event->sample);
}

static void on_lost_changes(struct converter *converter, const struct event *event)
{
	converter_count(converter, "lost_mapping_events", event->lost);
	if (!converter->options.live || runtime_is_overdue(&converter->options.runtimes))
		return;
	AUTO_VEC(pid_t) replaced = { 0 };
	map_for_each(entry, &converter->processes) {
		if (process_state_missed_exec(entry->pointer))
			vec_push(&replaced, (pid_t)map_key(entry));
		else
			process_state_read_proc(entry->pointer, event->time_ns);
	}
	vec_for_each(pid, &replaced) {
		remove_process(converter, *pid, 0);
		uint64_t now_ns = clock_now_ns();
		state_of(converter, &(struct event){ EVENT_ATTACH, now_ns, *pid, *pid })->events_from_ns =
			now_ns;
	}
}

static bool must_skip(const struct converter *converter, const struct process_state *state,
		      const struct event *event)
{
	if (!event_is_of_process(event))
		return false;
	return (state && event->time_ns < state->events_from_ns) ||
	       runtime_is_overdue(&converter->options.runtimes);
}

/* Losses are counted in periods, and a sample stands for many where the sampler fell behind. */
static uint64_t periods_in(const struct converter *converter, const struct sample_event *sample)
{
	if (sample->role == SAMPLE_HIT)
		return 1;
	const struct stream *stream = &converter->streams.items[sample->stream];
	bool is_paced_by_clock =
		(stream->kind == STREAM_CPU || stream->kind == STREAM_WALL) && stream->frequency_hz;
	if (!is_paced_by_clock)
		return 1 + sample->left_out + sample->thinned;
	return MAX((sample->weight * stream->frequency_hz + NS_PER_S / 2) / NS_PER_S, 1);
}

/* A process or a file may soon be gone, but a code cache that grows is no news. */
static uint64_t max_delay_of(const struct event *event)
{
	if (event->kind == EVENT_SAMPLE)
		return event->sample.role == SAMPLE_WHOLE ? RUNTIME_LONGEST_DELAY_NS : HIT_OR_WAIT_DELAY_NS;
	return event->kind == EVENT_MMAP && !event->mmap.inode ? RUNTIME_LONGEST_DELAY_NS : 0;
}

static void handle(struct event_sink *sink, const struct event *event)
{
	struct converter *converter = self(sink);
	struct process_state *state = converter_process(converter, event->pid);
	if (must_skip(converter, state, event)) {
		if (event->kind == EVENT_SAMPLE && event->sample.role != SAMPLE_PREVIEW &&
		    event->sample.role != SAMPLE_UNMOUNTED)
			converter->totals.lost += periods_in(converter, &event->sample);
		return;
	}
	converter->last_event_ns = event->time_ns;
	limit_delay(converter, event, max_delay_of(event));

	switch (event->kind) {
	case EVENT_SAMPLE:
		if (event->sample.role == SAMPLE_UNMOUNTED)
			on_unmounted(converter, state, event);
		else if (sample_lock_wait(&event->sample))
			on_lock(converter, state, event);
		else
			on_sample(converter, event);
		break;
	case EVENT_MMAP:
		process_state_map(state_of(converter, event), &event->mmap, event->time_ns);
		break;
	case EVENT_FORK:
		on_fork(converter, event);
		break;
	case EVENT_EXEC:
		process_state_rename_thread(replace_process(converter, event, state), event->tid,
					    event->name);
		break;
	case EVENT_RENAME:
		process_state_rename_thread(state_of(converter, event), event->tid, event->name);
		break;
	case EVENT_EXIT:
		if (state)
			process_state_end_thread(state, event->tid);
		break;
	case EVENT_ATTACH:
		process_state_prepare(state_of(converter, event), converter->batch);
		break;
	case EVENT_DETACH:
		if (state)
			remove_process(converter, event->pid, clock_now_ns() + DETACH_WAIT_NS);
		break;
	case EVENT_LOST_SAMPLES:
		converter->totals.lost += event->lost;
		break;
	case EVENT_LOST_CHANGES:
		on_lost_changes(converter, event);
		break;
	case EVENT_THROTTLED:
		converter_count(converter, "throttled", 1);
		converter_note(converter, NOTE_WARNING,
			       "the kernel throttled the sampling, so times are too low and shares may be "
			       "skewed; sample less often than kernel.perf_event_max_sample_rate");
		break;
	case EVENT_SCHEDULING:
	case EVENT_LOST_SWITCHES:
		break;
	}
}

struct converter *converter_create(const struct converter_options *options)
{
	struct converter *converter = NEW(struct converter);
	converter->sink =
		(struct event_sink){ add_stream, begin_batch, handle, note, create_capturer, wants_captures };
	converter->options = *options;
	converter->context =
		(struct process_context){ &converter->options.runtimes,
					  options->live,
					  options->all_claims,
					  NEW(struct record_batch),
					  .past = options->past,
					  .capture_plans.saved_memory =
						  options->past ? options->past->memory : NULL,
					  .cuts_stacks = options->cuts_stacks || !options->live };
	thread_init_priority_lock(&converter->context.capture_plans.lock);
	converter->batch = 1;
	return converter;
}

void converter_finish(struct converter *converter)
{
	uint64_t wait_until_ns = clock_now_ns() + LAST_DETACH_WAIT_NS;
	map_for_each(entry, &converter->processes)
		process_state_destroy(entry->pointer, wait_until_ns);
	map_deinit(&converter->processes);
}

void converter_destroy(struct converter *converter)
{
	converter_finish(converter);
	record_batch_destroy(converter->context.records);
	image_cache_deinit(&converter->context.images);
	probes_deinit(&converter->context.probes);
	leaves_forget(&converter->context.leaves);
	map_deinit(&converter->context.notes_seen);
	map_deinit(&converter->context.processes);
	map_deinit(&converter->context.capture_plans.by_pid);
	vec_free(&converter->streams);
	free(converter);
}

struct event_sink *converter_sink(struct converter *converter)
{
	return &converter->sink;
}

uint64_t converter_delay_ns(const struct converter *converter)
{
	return time_before(converter->last_event_ns, converter->delay_from_ns) / DELAY_GROWTH_DIVISOR;
}

static bool has_ended(const struct converter *converter, struct process_state *state)
{
	// Between the exit of its last other thread and its exec, a process may seem to have no threads.
	bool seemed_ended = state->seemed_ended;
	state->seemed_ended = !state->running_threads;
	if (seemed_ended && state->seemed_ended)
		return true;

	// Its exit may have been lost. Once later events have come, none of its own is still queued.
	if (!converter->options.live || proc_exists(state->target.process->pid))
		state->gone_ns = 0;
	else if (!state->gone_ns)
		state->gone_ns = clock_now_ns();
	return state->gone_ns && converter->last_event_ns > state->gone_ns + GONE_SLACK_NS;
}

void converter_poll(struct converter *converter)
{
	AUTO_VEC(pid_t) ended = { 0 };
	map_for_each(entry, &converter->processes) {
		struct process_state *state = entry->pointer;
		if (has_ended(converter, state)) {
			vec_push(&ended, (pid_t)map_key(entry));
			continue;
		}
		if (state->running_threads && state->threads.count > 2 * state->running_threads)
			process_state_forget_ended_threads(state);
		capture_plan_expire(state->target.capture_plan, converter->last_event_ns);
		cache_expire(&state->calls_named, &cache_of_costly_values, converter->last_event_ns);
		process_state_poll(state, false);
		if (!runtime_is_overdue(&converter->options.runtimes))
			process_state_prune(state, time_before(converter->last_event_ns, CLAIM_MEMORY_NS));
	}
	vec_for_each(pid, &ended)
		remove_process(converter, *pid, 0);
	image_cache_expire(&converter->context.images, converter->last_event_ns);
	leaves_expire(&converter->context.leaves, converter->last_event_ns);
}

static void add_counts(struct converter *converter)
{
	if (converter->compact)
		converter_count(converter, COUNTER_COMPACT, converter->compact);
	if (converter->thinned) {
		converter_count(converter, COUNTER_THINNED, converter->thinned);
		converter_note(
			converter, NOTE_WARNING,
			"the recorder could not keep up, so it lowered the rate evenly for a time; those "
			"samples weigh more, and times and shares stay right, but a lower -F costs less");
	}
	converter->compact = converter->thinned = 0;
	if (converter->totals.lost > converter->lost_in_records)
		converter_count(converter, COUNTER_LOST, converter->totals.lost - converter->lost_in_records);
	converter->lost_in_records = converter->totals.lost;
}

struct record_batch *converter_take_records(struct converter *converter)
{
	add_counts(converter);
	struct record_batch *taken = converter->context.records;
	converter->context.records = NEW(struct record_batch);
	return taken;
}

size_t converter_records_size(const struct converter *converter)
{
	return record_batch_size(converter->context.records);
}

void converter_begin_period(struct converter *converter)
{
	map_clear(&converter->context.notes_seen);
	memset(converter->context.note_counts, 0, sizeof(converter->context.note_counts));
	for (uint32_t i = 0; i < converter->streams.count; i++)
		publish_stream(converter, i);
	map_for_each(entry, &converter->processes)
		process_state_begin_period(entry->pointer);
}

struct converter_totals converter_totals(const struct converter *converter)
{
	return converter->totals;
}
