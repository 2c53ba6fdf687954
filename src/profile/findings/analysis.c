#include "profile/findings/analysis.h"

#include <inttypes.h>
#include <stdarg.h>

#include "profile/findings/call_overhead.h"
#include "profile/findings/ranking.h"

enum { LEAST_SAMPLES = 10 };

/* Of the recording's length. A program that loses less is fine, however little else it does. */
static const double LEAST_PART_OF_SPAN = 0.002;

static bool counts_cycles(const struct stream *stream)
{
	return stream->kind == STREAM_COUNT && strstr(stream->event, "cycles") &&
	       !strstr(stream->event, "stall");
}

/* The event that tells best where CPU time goes, or NULL. */
static const struct profile_event *cpu_event(const struct profile_events *events)
{
	const struct profile_event *best = NULL;
	vec_for_each(event, events) {
		const struct stream *stream = &event->stream;
		bool fits =
			stream->kind == STREAM_CPU || stream->kind == STREAM_WALL || counts_cycles(stream);
		if (fits && (!best || stream->kind < best->stream.kind))
			best = event;
	}
	return best;
}

static void add_up_cpu_time(struct analysis *analysis, const struct profile_event *event)
{
	const struct profile *profile = analysis->profile;
	double scale = counts_cycles(&event->stream) ? analysis->span_ns / MAX(event->weight, 1) : 1;
	AUTO_RANKING times = { 0 };
	AUTO_EVENT_VIEW view = event_view_of(profile, event);
	size_t running = 0;
	samples_for_each(sample, &view.profile.samples) {
		if (profile_sample_waits(profile, sample))
			continue;
		running++;
		ranking_add(&times, map_pair(profile->threads.items[sample->thread].process, sample->stack),
			    scale * (double)sample->weight);
	}
	vec_for_each(time, &times.entries)
		vec_push(&analysis->times,
			 (struct stack_time){ (uint32_t)time->key, time->key >> 32, time->amount });
	analysis->cpu_ns = times.total;
	analysis->sample_ns = times.total / (double)MAX(running, 1);
	analysis->call_overhead = call_overhead_of(&view.profile);
}

static double span_of(const struct profile *profile, uint64_t start_ns, uint64_t end_ns)
{
	start_ns = MAX(start_ns, profile->cut_start_ns);
	end_ns = MIN(end_ns, profile->duration_ns - profile->cut_end_ns);
	return end_ns > start_ns ? (double)(end_ns - start_ns) : 1;
}

static void describe_processes(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	for (size_t i = 0; i < profile->processes.count; i++) {
		uint32_t run = profile->processes.items[i].run;
		analysis->processes[i].span_ns = run < profile->runs.count
							 ? span_of(profile, profile->runs.items[run].start_ns,
								   profile->runs.items[run].end_ns)
							 : analysis->span_ns;
	}
	samples_for_each(sample, &profile->samples) {
		struct process_times *process =
			&analysis->processes[profile->threads.items[sample->thread].process];
		process->runtime = process->runtime ?: analysis->traits[sample->stack].runtime;
	}
	vec_for_each(time, &analysis->times) {
		struct process_times *process = &analysis->processes[time->process];
		enum runtime_work work = analysis->traits[time->stack].work;
		process->cpu_ns += time->ns;
		process->gc_ns += work == WORK_GC ? time->ns : 0;
		process->safepoint_ns += work == WORK_SAFEPOINT ? time->ns : 0;
		process->compile_ns += work == WORK_COMPILE ? time->ns : 0;
	}
}

void analysis_init(struct analysis *analysis, const struct profile *profile, struct findings *findings)
{
	*analysis = (struct analysis){
		.profile = profile,
		.findings = findings,
		.events = events_of(profile),
		.traits = stack_traits_of(profile),
		.managed = stacks_find_managed(profile),
		.own = sites_of_stacks(profile, SITE_IN_PROGRAM),
		.processes = xcalloc(profile->processes.count, sizeof(*analysis->processes)),
		.span_ns = span_of(profile, 0, UINT64_MAX),
	};
	const struct profile_event *event = cpu_event(&analysis->events);
	if (event)
		add_up_cpu_time(analysis, event);
	if (!analysis->times.count)
		analysis->cpu_ns = analysis->span_ns;
	describe_processes(analysis);
	samples_for_each(sample, &profile->samples) {
		if (analysis_is_lock_wait(analysis, sample))
			analysis->lock_ns += (double)sample->weight;
		else if (strcmp(profile_sample_label(profile, sample, LABEL_WAIT), WAIT_IS_QUEUEING) == 0)
			analysis->queueing_ns += (double)sample->weight;
	}
}

void analysis_deinit(struct analysis *analysis)
{
	vec_free(&analysis->events);
	vec_free(&analysis->times);
	free(analysis->call_overhead);
	free(analysis->traits);
	free(analysis->managed);
	packed_deinit(&analysis->own);
	free(analysis->processes);
}

bool analysis_is_lock_wait(const struct analysis *analysis, const struct profile_sample *sample)
{
	const struct profile *profile = analysis->profile;
	if (profile->streams.items[sample->stream].kind != STREAM_LOCK)
		return false;
	const struct stack_traits *traits = &analysis->traits[sample->stack];
	enum runtime_family runtime =
		analysis->processes[profile->threads.items[sample->thread].process].runtime;
	return !runtime_has_jit(runtime) ||
	       (analysis->managed[sample->stack] != PROFILE_NONE && !traits->work);
}

bool analysis_matters(const struct analysis *analysis, double ns, double least_share)
{
	return analysis_share(analysis, ns) >= least_share && ns >= LEAST_SAMPLES * analysis->sample_ns &&
	       ns >= LEAST_PART_OF_SPAN * analysis->span_ns;
}

const char *analysis_text(struct analysis *analysis, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return intern_copy(&analysis->findings->strings, text);
}

const char *analysis_refusal(struct analysis *analysis, const struct profile_marker *marker)
{
	const char *reason = marker_label(analysis->profile, marker, LABEL_REASON);
	uint64_t size = marker_number(analysis->profile, marker, LABEL_SIZE);
	uint64_t limit = marker_number(analysis->profile, marker, LABEL_LIMIT);
	if (!size || !limit)
		return *reason ? reason : "the compiler refuses it";
	return analysis_text(analysis, "%s (%" PRIu64 " bytes, limit %" PRIu64 ")", reason, size, limit);
}

struct finding *analysis_add(struct analysis *analysis, const char *kind, struct profile_frame frame,
			     double ns)
{
	vec_push(&analysis->findings->list,
		 (struct finding){ kind, frame, analysis_share(analysis, ns), "", "", "" });
	struct finding *finding = vec_last(&analysis->findings->list);
	finding_add_place(finding, frame, "%s", "");
	return finding;
}

void finding_add_evidence(struct finding *finding, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vec_push(&finding->evidence, xvasprintf(format, arguments));
	va_end(arguments);
}

void finding_add_place(struct finding *finding, struct profile_frame frame, const char *format, ...)
{
	struct finding_place *first = finding->places.items;
	if (finding->places.count == 1 && frame_key(frame) == frame_key(first->frame) && !*first->text) {
		free(first->text);
		finding->places.count = 0;
	}
	if (frame.function == PROFILE_NONE || finding->places.count == FINDING_MAX_PLACES)
		return;
	va_list arguments;
	va_start(arguments, format);
	vec_push(&finding->places, (struct finding_place){ frame, xvasprintf(format, arguments) });
	va_end(arguments);
}

struct profile_frame analysis_managed_frame(const struct analysis *analysis, uint32_t stack)
{
	const struct profile *profile = analysis->profile;
	uint32_t managed = analysis->managed[stack];
	struct profile_frame frame = stack_frame_at(profile, managed, 0);
	if (frame.function != PROFILE_NONE && profile->functions.items[frame.function].kind == NAME_INLINED)
		return (struct profile_frame){ stack_frame_at(profile, managed, 1).function };
	return frame;
}

enum code_kind analysis_managed_tier(const struct analysis *analysis, uint32_t stack)
{
	const struct profile *profile = analysis->profile;
	uint32_t managed = analysis->managed[stack];
	return managed == PROFILE_NONE
		       ? CODE_UNKNOWN
		       : profile->tiers.items[profile_stack_location(profile, managed)->tier].kind;
}

double analysis_unoptimized_ns(const struct analysis *analysis, const struct stack_time *time)
{
	// Rules of thumb: the top tier is ten times as fast as an interpreter, and twice as fast as baseline
	// code.
	static const double saved[CODE_KIND_COUNT] = {
		[CODE_INTERPRETED] = 0.9, [CODE_BASELINE] = 0.5, [CODE_MIDTIER] = 0.2
	};
	bool is_leaf = analysis->managed[time->stack] == time->stack;
	return is_leaf ? time->ns * saved[analysis_managed_tier(analysis, time->stack)] : 0;
}

double analysis_call_ns(const struct analysis *analysis, const struct stack_time *time)
{
	struct profile_stack stack = profile_stack_at(analysis->profile, time->stack);
	bool is_managed_call =
		stack.caller != PROFILE_NONE && analysis->managed[stack.caller] == stack.caller;
	return is_managed_call ? time->ns * analysis->call_overhead[stack.location] : 0;
}

struct profile_frame analysis_own_frame(const struct analysis *analysis, struct profile_frame frame,
					uint32_t stack)
{
	return is_in_language_library(&analysis->profile->functions.items[frame.function])
		       ? site_at(&analysis->own, stack)
		       : frame;
}

const char *advice_for_reason(const struct advice_rule *rules, const char *reason)
{
	while (rules->part && !strcasestr(reason, rules->part))
		rules++;
	return rules->advice;
}
