/* For JDK Mission Control, IntelliJ and the jfr tool. docs/exports.md says what becomes which event. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/exporter.h"
#include "export/jfr_stacks.h"
#include "export/jfr_threads.h"
#include "profile/events.h"
#include "profile/health.h"
#include "profile/markers.h"
#include "profile/measure.h"

enum {
	MAX_FILE_SIZE = 1 << 30, // Mission Control reads a chunk into one array.
	MAX_MEAN_COPIES = 16, // Of an execution sample, unless there are fewer than ALLOWED_COPIES in all.
	ALLOWED_COPIES = 1000000,
	MAX_PAUSES_PER_MARKER = 1000,
	PARK_DEPTH = 12, // A virtual thread has several frames inside LockSupport.park.
};

/* Java's longs are signed, and readers add up to three of these. */
#define MAX_NUMBER (UINT64_C(1) << 61)

/* An execution sample has no weight, so a sample that counts for several is written that often. */
struct execution_samples {
	struct stream stream; // Of the one event that they hold; all zeroes if there is none.
	struct measure measure;
	uint64_t step; // The value that each stands for: 1, unless that would take too many.
	uint64_t *carried; // By stack: what is left over for its next sample.
};

struct jfr_encoder {
	const struct profile *profile;
	const struct export_options *options;
	struct jfr_writer *writer;
	struct jfr_stacks stacks;
	struct jfr_threads threads;
	struct execution_samples execution;
	uint64_t start_wall_ns, end_wall_ns;
	uint32_t collections;
};

static void say(const struct jfr_encoder *encoder, const char *text)
{
	if (encoder->options->on_note)
		encoder->options->on_note(text);
}

static uint64_t wall_ns_of(const struct profile_run *run, uint64_t time_ns)
{
	return MIN(run->wall_ns, MAX_NUMBER) + MIN(time_before(time_ns, run->start_ns), MAX_NUMBER);
}

static uint64_t time_of(const struct jfr_encoder *encoder, uint32_t process, uint64_t time_ns)
{
	const struct profile *profile = encoder->profile;
	const struct profile_run *run = &profile->runs.items[profile->processes.items[process].run];
	return time_before(wall_ns_of(run, time_ns), encoder->start_wall_ns);
}

/* The part of @p run that the filters have left. @return Whether there is one. */
static bool kept_part(const struct profile *profile, const struct profile_run *run,
		      uint64_t *start_wall_ns_out, uint64_t *end_wall_ns_out)
{
	uint64_t start_ns = MAX(run->start_ns, profile->cut_start_ns);
	uint64_t end_ns = MIN(run->end_ns, time_before(profile->duration_ns, profile->cut_end_ns));
	*start_wall_ns_out = wall_ns_of(run, start_ns);
	*end_wall_ns_out = wall_ns_of(run, end_ns);
	return start_ns <= end_ns;
}

/* Merged runs keep their own clock times, so they may overlap or have gaps between them. */
static void find_time_range(struct jfr_encoder *encoder)
{
	uint64_t first_ns = UINT64_MAX, start_ns, end_ns;
	vec_for_each(run, &encoder->profile->runs) {
		if (kept_part(encoder->profile, run, &start_ns, &end_ns)) {
			first_ns = MIN(first_ns, start_ns);
			encoder->end_wall_ns = MAX(encoder->end_wall_ns, end_ns);
		}
	}
	encoder->start_wall_ns = MIN(first_ns, encoder->end_wall_ns);
}

static void put_runs(struct jfr_encoder *encoder)
{
	uint64_t id = 0, start_ns, end_ns;
	vec_for_each(run, &encoder->profile->runs) {
		if (!kept_part(encoder->profile, run, &start_ns, &end_ns))
			continue;
		struct jfr_value time = { start_ns - encoder->start_wall_ns };
		jfr_add_event(encoder->writer, JFR_ACTIVE_RECORDING,
			      JFR_VALUES(time, { ++id }, { .text = run->command }, { 0 }, { 0 }, { 0 },
					 { start_ns / NS_PER_MS }, { (end_ns - start_ns) / NS_PER_MS }));
		AUTO_FREE char *system = xasprintf("Linux %s %s", run->host, run->kernel);
		jfr_add_event(encoder->writer, JFR_OS_INFORMATION, JFR_VALUES(time, { .text = system }));
	}
}

static void put_note(struct jfr_encoder *encoder, bool warning, const char *text)
{
	jfr_add_event(encoder->writer, JFR_NOTE, JFR_VALUES({ 0 }, { warning }, { .text = text }));
}

static void put_notes(struct jfr_encoder *encoder)
{
	vec_for_each(note, &encoder->profile->notes)
		put_note(encoder, note->warning, note->text);
	uint64_t lost = health_of(encoder->profile).lost;
	if (lost) {
		AUTO_FREE char *text = xasprintf("%" PRIu64 " samples were lost while recording", lost);
		put_note(encoder, true, text);
	}
}

/* Tools add up all execution samples, so only one event can have them: CPU time, wall time, or a counter. */
static const struct profile_event *choose_execution_event(const struct profile_events *events)
{
	const struct profile_event *best = NULL;
	vec_for_each(event, events) {
		if (event->samples && stream_is_periodic(&event->stream) &&
		    (!best || event->stream.kind < best->stream.kind))
			best = event;
	}
	return best;
}

static struct execution_samples execution_samples_of(const struct profile *profile,
						     const struct profile_event *event)
{
	AUTO_EVENT_VIEW view = event_view_of(profile, event);
	struct measure measure = measure_of(&view.profile);
	// A counter whose period varies has values in the millions, so it just keeps its number of samples.
	uint64_t most =
		measure.is_time ? MAX(MAX_MEAN_COPIES * event->samples, ALLOWED_COPIES) : event->samples;
	struct execution_samples execution = { event->stream, measure, (measure.total + most - 1) / most,
					       xcalloc(profile->stacks.count, sizeof(uint64_t)) };
	AUTO_PACKED values = measure_by_stack(&measure, &view.profile, true);
	// Each stack begins with what the one before leaves, so that no sum is off by a whole step.
	uint64_t sum = 0;
	for (size_t stack = 0; stack < profile->stacks.count; stack++) {
		execution.carried[stack] = sum % execution.step;
		sum += packed_get(&values, stack, 0);
	}
	return execution;
}

static bool has_execution_samples(const struct jfr_encoder *encoder, const struct stream *stream)
{
	return encoder->execution.step && streams_add_up(stream, &encoder->execution.stream);
}

static void put_setting(struct jfr_encoder *encoder, unsigned type, const char *name, const char *value)
{
	jfr_add_event(encoder->writer, JFR_ACTIVE_SETTING,
		      JFR_VALUES({ 0 }, { type }, { .text = name }, { .text = value }));
}

/* Mission Control reads "period", and tools made for async-profiler "event" and "interval". */
static void describe_execution_samples(struct jfr_encoder *encoder)
{
	const struct execution_samples *execution = &encoder->execution;
	const char *event = stream_general_name(&execution->stream);
	uint64_t weight = MIN(execution->measure.quantum, MAX_NUMBER / execution->step) * execution->step;
	AUTO_FREE char *interval = xasprintf("%" PRIu64, weight);
	AUTO_FREE char *period = xasprintf("%s ns", interval);
	put_setting(encoder, JFR_EXECUTION_SAMPLE, "enabled", "true");
	put_setting(encoder, JFR_EXECUTION_SAMPLE, "event", event);
	put_setting(encoder, JFR_EXECUTION_SAMPLE, "interval", interval);
	if (execution->measure.is_time)
		put_setting(encoder, JFR_EXECUTION_SAMPLE, "period", period);
	if (execution->step == 1)
		return;
	AUTO_FREE char *text =
		xasprintf("JFR's samples have no weight, so each stands for %" PRIu64 " %s of %s",
			  execution->step, execution->measure.unit, event);
	put_note(encoder, false, text);
	say(encoder, text);
}

static void enable(struct jfr_encoder *encoder, unsigned type)
{
	put_setting(encoder, type, "enabled", "true");
}

/* Says which events were on, so that a tool can tell none from not recorded. */
static void describe_event(struct jfr_encoder *encoder, const struct profile_event *event)
{
	const struct stream *stream = &event->stream;
	if (has_execution_samples(encoder, stream)) {
		describe_execution_samples(encoder);
	} else if (stream->kind == STREAM_ALLOCATION) {
		enable(encoder, JFR_ALLOCATION_SAMPLE);
	} else if (stream->kind == STREAM_LOCK) {
		enable(encoder, JFR_MONITOR_ENTER);
		enable(encoder, JFR_THREAD_PARK);
	} else if (stream_is_jit(stream)) {
		enable(encoder, JFR_DEOPTIMIZATION);
	} else if (event->samples) {
		unsigned type = stream->kind == STREAM_WALL	 ? JFR_WALL_TIME
				: stream->kind == STREAM_OFF_CPU ? JFR_OFF_CPU
								 : JFR_COUNT;
		enable(encoder, type);
		AUTO_FREE char *text = xasprintf("%s is in %s events, which only an event browser shows%s",
						 stream->event, jfr_types[type].name,
						 stream_is_periodic(stream)
							 ? "; --event can choose it for the execution samples"
							 : "");
		say(encoder, text);
	}
}

static void describe_events(struct jfr_encoder *encoder, const struct profile_events *events)
{
	const struct stream *chosen = &encoder->profile->chosen;
	vec_for_each(event, events) {
		if (!chosen->kind || streams_add_up(&event->stream, chosen))
			describe_event(encoder, event);
	}
}

/* The fields that most events of a sample begin with. */
struct sample_values {
	struct jfr_value time, thread, stack, weight;
	struct jfr_value start; // Of the time that it stands for.
	struct jfr_value state;
};

static void put_execution_samples(struct jfr_encoder *encoder, const struct profile_sample *sample,
				  const struct sample_values *its)
{
	struct execution_samples *execution = &encoder->execution;
	uint64_t *value = &execution->carried[sample->stack];
	for (*value += measure_value(&execution->measure, sample); *value >= execution->step;
	     *value -= execution->step)
		jfr_add_event(encoder->writer, JFR_EXECUTION_SAMPLE,
			      JFR_VALUES(its->time, its->thread, its->stack, its->state));
}

/* The class decides for the JDK's locks, since a stack may be partial. */
static bool is_parked(const struct profile *profile, const struct profile_sample *sample, const char *lock)
{
	if (text_after(lock, "java.util.concurrent.locks.") &&
	    (text_ends_with(lock, "Sync") || text_ends_with(lock, "StampedLock")))
		return true;
	uint32_t stack = profile_whole_stack(profile, sample_index(sample));
	for (uint32_t depth = 0; depth < PARK_DEPTH; depth++) {
		uint32_t function = stack_frame_at(profile, stack, depth).function;
		const char *name = function == PROFILE_NONE ? "" : profile->functions.items[function].name;
		if (text_after(name, "java.util.concurrent.locks.LockSupport.park") ||
		    text_ends_with(name, ".misc.Unsafe.park"))
			return true;
	}
	return false;
}

static void put_lock_wait(struct jfr_encoder *encoder, const struct profile_sample *sample,
			  const struct sample_values *its)
{
	const struct profile *profile = encoder->profile;
	const char *lock = profile_sample_label(profile, sample, LABEL_LOCK);
	struct jfr_value class = { jfr_class_id(&encoder->stacks, lock) };
	struct jfr_value holder = { jfr_thread_id_by_name(
		&encoder->threads, profile->threads.items[sample->thread].process,
		profile_sample_label(profile, sample, LABEL_HOLDER)) };
	const struct jfr_value *with_holder =
		JFR_VALUES(its->start, its->weight, its->thread, its->stack, class, holder);
	if (!is_parked(profile, sample, lock)) {
		jfr_add_event(encoder->writer, JFR_MONITOR_ENTER, with_holder);
		return;
	}
	jfr_add_event(encoder->writer, JFR_THREAD_PARK,
		      JFR_VALUES(its->start, its->weight, its->thread, its->stack, class, { JFR_NO_LONG },
				 { JFR_NO_LONG }));
	if (holder.number)
		jfr_add_event(encoder->writer, JFR_PARK_HOLDER, with_holder);
}

static void put_sample(struct jfr_encoder *encoder, const struct profile_sample *sample)
{
	const struct profile *profile = encoder->profile;
	const struct stream *stream = &profile->streams.items[sample->stream];
	struct sample_values its = {
		.time = { time_of(encoder, profile->threads.items[sample->thread].process, sample->time_ns) },
		.thread = { jfr_thread_id(&encoder->threads, sample->thread) },
		.stack = { jfr_stack_id(&encoder->stacks, sample->stack) },
		.weight = { MIN(MAX(sample->weight, 1), MAX_NUMBER) },
		.state = { profile_sample_waits(profile, sample) ? JFR_SLEEPING : JFR_RUNNABLE },
	};
	its.start.number = time_before(its.time.number, its.weight.number);

	if (has_execution_samples(encoder, stream)) {
		put_execution_samples(encoder, sample, &its);
	} else if (stream->kind == STREAM_ALLOCATION) {
		uint32_t class =
			jfr_class_id(&encoder->stacks, profile_sample_label(profile, sample, LABEL_CLASS));
		jfr_add_event(encoder->writer, JFR_ALLOCATION_SAMPLE,
			      JFR_VALUES(its.time, its.thread, its.stack, { class }, its.weight));
	} else if (stream->kind == STREAM_LOCK) {
		put_lock_wait(encoder, sample, &its);
	} else if (stream->kind == STREAM_WALL) {
		jfr_add_event(encoder->writer, JFR_WALL_TIME,
			      JFR_VALUES(its.start, its.weight, its.thread, its.stack, its.state));
	} else if (stream->kind == STREAM_OFF_CPU) {
		const char *wait = profile_sample_label(profile, sample, LABEL_WAIT);
		jfr_add_event(encoder->writer, JFR_OFF_CPU,
			      JFR_VALUES(its.start, its.weight, its.thread, its.stack, { .text = wait }));
	} else {
		jfr_add_event(
			encoder->writer, JFR_COUNT,
			JFR_VALUES(its.time, its.thread, its.stack, { .text = stream->event }, its.weight));
	}
}

struct marker_values {
	struct jfr_value time, duration, thread, stack, pid, reason;
};

/* Of the pauses that one marker stands for only the sum is known, which as one pause would alarm. */
static void put_collections(struct jfr_encoder *encoder, const struct profile_marker *marker,
			    struct marker_values its)
{
	struct jfr_value name = { .text = marker_label(encoder->profile, marker, LABEL_COLLECTOR) };
	for (uint64_t left = MIN(marker_count(encoder->profile, marker), MAX_PAUSES_PER_MARKER); left;
	     left--) {
		struct jfr_value id = { ++encoder->collections }, pause = { its.duration.number / left };
		jfr_add_event(
			encoder->writer, JFR_COLLECTION,
			JFR_VALUES(its.time, pause, its.thread, id, name, its.reason, pause, pause, its.pid));
		jfr_add_event(encoder->writer, JFR_COLLECTION_PAUSE,
			      JFR_VALUES(its.time, pause, its.thread, id, name));
		its.time.number += pause.number;
		its.duration.number -= pause.number;
	}
}

static void put_deoptimization(struct jfr_encoder *encoder, const struct profile_marker *marker,
			       struct marker_values its)
{
	const struct profile *profile = encoder->profile;
	struct profile_frame frame = marker_frame(profile, marker);
	uint32_t method = jfr_method_id(&encoder->stacks, frame.function);
	jfr_add_event(encoder->writer, JFR_DEOPTIMIZATION,
		      JFR_VALUES(its.time, its.thread, its.stack, { method }, { jfr_line(frame.line) },
				 { JFR_UNKNOWN_INT }, its.reason,
				 { .text = marker_label(profile, marker, LABEL_ACTION) },
				 { marker_count(profile, marker) }));
}

static void put_other_marker(struct jfr_encoder *encoder, const struct profile_marker *marker,
			     struct marker_values its)
{
	AUTO_BUFFER labels = { 0 };
	vec_for_each(label, &encoder->profile->label_sets.items[marker->labels])
		buffer_printf(&labels, "%s%s=%s", labels.count ? ", " : "", label->name, label->value);
	jfr_add_event(encoder->writer, JFR_MARKER,
		      JFR_VALUES(its.time, its.duration, its.thread, its.stack, { .text = marker->kind },
				 { .text = buffer_text(&labels) }, its.pid));
}

static void put_marker(struct jfr_encoder *encoder, const struct profile_marker *marker)
{
	struct marker_values its = {
		.time = { time_of(encoder, marker->process, marker->time_ns) },
		.duration = { MIN(marker->duration_ns, MAX_NUMBER) },
		.thread = { jfr_thread_id(&encoder->threads, marker->thread) },
		.stack = { jfr_stack_id(&encoder->stacks, marker->stack) },
		.pid = { (uint32_t)encoder->profile->processes.items[marker->process].pid },
		.reason = { .text = marker_label(encoder->profile, marker, LABEL_REASON) },
	};
	if (marker_is(marker, MARKER_GC))
		put_collections(encoder, marker, its);
	else if (marker_is(marker, MARKER_DEOPT))
		put_deoptimization(encoder, marker, its);
	else
		put_other_marker(encoder, marker, its);
}

static struct error *check_size(const struct jfr_writer *writer)
{
	if (jfr_size(writer) <= MAX_FILE_SIZE)
		return NULL;
	return error_new(
		ERROR_USAGE,
		"the JFR file would be over 1 GiB; export a part with --event, --thread, --from or --to");
}

static struct error *put_events(struct jfr_encoder *encoder, const struct profile_events *events)
{
	put_runs(encoder);
	describe_events(encoder, events);
	put_notes(encoder);
	samples_for_each(sample, &encoder->profile->samples) {
		put_sample(encoder, sample);
		TRY(check_size(encoder->writer));
	}
	vec_for_each(marker, &encoder->profile->markers) {
		put_marker(encoder, marker);
		TRY(check_size(encoder->writer));
	}
	if (encoder->collections) {
		enable(encoder, JFR_COLLECTION);
		enable(encoder, JFR_COLLECTION_PAUSE);
	}
	return NULL;
}

static void encoder_deinit(struct jfr_encoder *encoder)
{
	jfr_stacks_deinit(&encoder->stacks);
	jfr_threads_deinit(&encoder->threads);
	free(encoder->execution.carried);
}

static struct error *write_jfr(const struct profile *profile, const struct export_options *options, FILE *out)
{
	AUTO_JFR_WRITER writer = jfr_writer_of(jfr_types, JFR_TYPE_COUNT);
	CLEANUP(encoder_deinit) struct jfr_encoder encoder = { profile, options, &writer };
	encoder.stacks = jfr_stacks_of(profile, &writer);
	encoder.threads = jfr_threads_of(profile, &writer);
	find_time_range(&encoder);

	AUTO_EVENTS events = events_of(profile);
	const struct profile_event *sampled = choose_execution_event(&events);
	if (sampled)
		encoder.execution = execution_samples_of(profile, sampled);
	TRY(put_events(&encoder, &events));
	jfr_write(&writer, encoder.start_wall_ns, encoder.end_wall_ns - encoder.start_wall_ns, out);
	return NULL;
}

const struct exporter jfr_exporter = {
	.name = "jfr",
	.suffix = ".jfr",
	.binary = true,
	.all_events = true,
	.write = write_jfr,
};
