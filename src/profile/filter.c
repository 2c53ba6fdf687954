#include "profile/filter.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "profile/events.h"
#include "profile/idle.h"
#include "profile/markers.h"
#include "profile/measure.h"
#include "profile/namesakes.h"
#include "profile/origin.h"
#include "profile/pattern.h"
#include "profile/time_range.h"
#include "runtime/runtime.h"

/* The processes, containers or threads of a profile, as a filter's terms see them. */
struct choices {
	const char *noun;
	VEC(const char *) names;
	VEC(pid_t) ids; // Empty for containers.
};

static void candidates_deinit(struct choices *candidates)
{
	vec_free(&candidates->names);
	vec_free(&candidates->ids);
}

#define AUTO_CANDIDATES CLEANUP(candidates_deinit) struct choices

static struct choices processes_of(const struct profile *profile)
{
	struct choices all = { .noun = "process" };
	vec_for_each(process, &profile->processes) {
		vec_push(&all.names, process->name);
		vec_push(&all.ids, process->pid);
	}
	return all;
}

/* That of each process. */
static struct choices containers_of(const struct profile *profile)
{
	struct choices all = { .noun = "container" };
	vec_for_each(process, &profile->processes)
		vec_push(&all.names, process->container);
	return all;
}

static struct choices threads_of(const struct profile *profile)
{
	struct choices all = { .noun = "thread" };
	vec_for_each(thread, &profile->threads) {
		vec_push(&all.names, thread->name);
		vec_push(&all.ids, thread->tid);
	}
	return all;
}

static bool is_id_list(const struct choices *candidates, const char *term)
{
	return candidates->ids.count && isdigit((uint8_t)term[0]) && !term[strspn(term, "0123456789,")];
}

static bool id_list_holds(const char *list, pid_t id)
{
	for (char *end; *list; list = end + (*end == ',')) {
		if (strtoll(list, &end, 10) == id && end != list)
			return true;
	}
	return false;
}

/* Sets the flag of each candidate that @p term matches. @return Whether there is one. */
static bool mark_term(const struct choices *candidates, const char *term, bool *flags)
{
	AUTO_PATTERN pattern;
	pattern_init(&pattern, term);
	bool by_id = is_id_list(candidates, term), any = false;
	for (size_t i = 0; i < candidates->names.count; i++) {
		if (by_id ? id_list_holds(term, candidates->ids.items[i])
			  : pattern_matches(&pattern, candidates->names.items[i]))
			flags[i] = any = true;
	}
	return any;
}

/* A flag for each candidate that one of @p terms matches, for the caller to free. */
static bool *mark_terms(const struct choices *candidates, const struct filter_terms *terms)
{
	bool *flags = xcalloc(candidates->names.count, sizeof(*flags));
	vec_for_each(term, terms)
		mark_term(candidates, *term, flags);
	return flags;
}

static struct error *check_terms(const struct choices *candidates, const struct filter_terms *terms)
{
	AUTO_FREE bool *flags = xcalloc(candidates->names.count, sizeof(*flags));
	bool any = terms->count == 0;
	vec_for_each(term, terms)
		any |= mark_term(candidates, *term, flags);
	if (any)
		return NULL;

	const char *term = terms->items[0];
	if (is_id_list(candidates, term))
		return error_new(ERROR_NOT_FOUND, "no %s has the id %s; `jitsight info` lists them",
				 candidates->noun, term);
	return pattern_not_found(term, candidates->noun, candidates->names.items, candidates->names.count);
}

static struct error *check_event(const char *event, const struct profile *profile)
{
	enum { MAX_EVENTS_NAMED = 12 };

	CLEANUP(intern_table_deinit) struct intern_table names = { 0 };
	vec_for_each(stream, &profile->streams) {
		if (stream_is_called(stream, event))
			return NULL;
		intern_string(&names, stream->event);
	}
	AUTO_BUFFER list = { 0 };
	for (uint32_t i = 0; i < MIN(names.keys.count, MAX_EVENTS_NAMED); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", intern_get(&names, i));
	return error_new(ERROR_NOT_FOUND,
			 "no event matches '%s'; the recording has %s. `record -e` chooses them", event,
			 list.count ? buffer_text(&list) : "none");
}

struct error *filter_check(const struct filter *filter, const struct profile *profile)
{
	AUTO_CANDIDATES processes = processes_of(profile);
	AUTO_CANDIDATES containers = containers_of(profile);
	AUTO_CANDIDATES threads = threads_of(profile);
	TRY(check_terms(&processes, &filter->processes));
	TRY(check_terms(&containers, &filter->containers));
	TRY(check_terms(&threads, &filter->threads));
	TRY(functions_check_terms(profile, &filter->focus));
	TRY(functions_check_terms(profile, &filter->frames.only));
	TRY(functions_check_terms(profile, &filter->application));
	TRY(time_ranges_check(filter, profile));
	return filter->event ? check_event(filter->event, profile) : NULL;
}

/* A flag for each stack that holds a function among @p terms, for the caller to free. */
static bool *mark_stacks(const struct profile *profile, const struct filter_terms *terms)
{
	AUTO_FREE bool *matches = functions_matching(profile, terms, MATCH_NAMES_FIRST);
	bool *flags = xcalloc(profile->stacks.count, sizeof(*flags));
	for (uint32_t i = 0; terms->count && i < profile->stacks.count; i++) {
		uint32_t caller = profile_stack_at(profile, i).caller;
		const struct profile_location *location = profile_stack_location(profile, i);
		flags[i] = caller != PROFILE_NONE && flags[caller];
		for (uint32_t f = 0; f < location->frame_count; f++)
			flags[i] |= matches[profile_location_frames(profile, location)[f].function];
	}
	return flags;
}

/* A flag for each process that passes, for the caller to free. */
static bool *mark_processes(const struct filter *filter, const struct profile *profile)
{
	AUTO_CANDIDATES processes = processes_of(profile);
	AUTO_CANDIDATES containers = containers_of(profile);
	AUTO_FREE bool *container_matches = mark_terms(&containers, &filter->containers);
	bool *flags = mark_terms(&processes, &filter->processes);
	for (size_t i = 0; i < profile->processes.count; i++)
		flags[i] = (!filter->processes.count || flags[i]) &&
			   (!filter->containers.count || container_matches[i]);
	return flags;
}

/* Likewise for each thread. */
static bool *mark_threads(const struct filter *filter, const struct profile *profile,
			  const bool *process_passes)
{
	AUTO_CANDIDATES threads = threads_of(profile);
	bool *flags = mark_terms(&threads, &filter->threads);
	for (size_t i = 0; i < profile->threads.count; i++)
		flags[i] = (!filter->threads.count || flags[i]) &&
			   process_passes[profile->threads.items[i].process];
	return flags;
}

/* So that leaving out the warm-up does not hide what the compilers decided in it. */
static void carry_lasting_markers(const struct time_range *ranges, struct profile *profile)
{
	vec_for_each(marker, &profile->markers) {
		uint32_t run = profile->processes.items[marker->process].run;
		uint64_t from_ns = ranges[run].from_ns;
		if (marker->time_ns < from_ns && marker_is_lasting(marker) &&
		    from_ns < profile->runs.items[run].end_ns)
			marker->time_ns = from_ns;
	}
}

static bool passes_time(const struct time_range *ranges, const struct profile *profile, uint32_t process,
			uint64_t time_ns)
{
	const struct time_range *range = &ranges[profile->processes.items[process].run];
	return time_ns >= range->from_ns && time_ns < range->to_ns;
}

static bool passes_state(const struct filter *filter, const struct profile *profile,
			 const struct profile_sample *sample)
{
	return filter->state != (profile_sample_waits(profile, sample) ? FILTER_RUNNING : FILTER_WAITING) &&
	       !(filter->no_idle && sample->is_idle);
}

static bool passes_labels(const struct filter *filter, const struct labels *labels)
{
	vec_for_each(term, &filter->labels) {
		vec_for_each(label, labels) {
			const char *rest = text_after(*term, label->name);
			if (rest && *rest == '=' && strcmp(rest + 1, label->value) == 0)
				return true;
		}
	}
	return !filter->labels.count;
}

static const struct stream *find_stream(const struct profile *profile, const char *name)
{
	vec_for_each(stream, &profile->streams) {
		if (stream_is_called(stream, name))
			return stream;
	}
	return NULL;
}

void filter_keep_event(const char *name, struct profile *profile)
{
	AUTO_EVENTS events = events_of(profile);
	const struct stream *chosen = name	     ? find_stream(profile, name)
				      : events.count ? &events_default(&events)->stream
						     : NULL;
	AUTO_FREE bool *stream_passes = xcalloc(profile->streams.count, sizeof(*stream_passes));
	for (size_t i = 0; chosen && i < profile->streams.count; i++) {
		const struct stream *stream = &profile->streams.items[i];
		stream_passes[i] =
			streams_add_up(stream, chosen) && (!name || stream_is_called(stream, name));
	}
	AUTO_FREE bool *passes = xcalloc(profile->samples.count, sizeof(*passes));
	samples_for_each(sample, &profile->samples)
		passes[sample_index(sample)] = stream_passes[sample->stream];
	samples_keep(&profile->samples, passes);
	packed_deinit(&profile->whole_stacks);
	if (chosen)
		profile->chosen = *chosen;
}

/* A flag for each sample, for the caller to free. */
static bool *mark_warm_up(const struct profile *profile, bool *process_has_others)
{
	AUTO_FREE uint64_t *until_ns = xcalloc(profile->processes.count, sizeof(*until_ns));
	bool *flags = xcalloc(profile->samples.count, sizeof(*flags));
	size_t next = 0;
	samples_for_each(sample, &profile->samples) {
		size_t i = sample_index(sample);
		for (;
		     next < profile->markers.count && profile->markers.items[next].time_ns <= sample->time_ns;
		     next++) {
			const struct profile_marker *marker = &profile->markers.items[next];
			if (strcmp(marker->kind, MARKER_RECOMPILE) == 0)
				until_ns[marker->process] =
					MAX(until_ns[marker->process], marker->time_ns + marker->duration_ns);
		}
		uint32_t process = profile->threads.items[sample->thread].process;
		flags[i] = sample->time_ns < until_ns[process];
		process_has_others[process] |= !flags[i];
	}
	return flags;
}

size_t filter_drop_warm_up(struct profile *profile)
{
	bool has_warm_up = false;
	vec_for_each(marker, &profile->markers)
		has_warm_up |= marker_is(marker, MARKER_RECOMPILE);
	if (!has_warm_up)
		return 0;
	AUTO_FREE bool *has_others = xcalloc(profile->processes.count, sizeof(*has_others));
	AUTO_FREE bool *is_early = mark_warm_up(profile, has_others);
	size_t count = profile->samples.count;
	AUTO_FREE bool *stays = xcalloc(count, sizeof(*stays));
	samples_for_each(sample, &profile->samples)
		stays[sample_index(sample)] = !is_early[sample_index(sample)] ||
					      !has_others[profile->threads.items[sample->thread].process];
	samples_keep(&profile->samples, stays);
	if (profile->samples.count && !stays[0])
		profile->cut_start_ns = sample_at(&profile->samples, 0).time_ns;
	if (profile->samples.count < count)
		profile->filter_text = "--recompile, without its warm-up";
	return count - profile->samples.count;
}

static void describe(const struct filter *filter, struct profile *profile)
{
	AUTO_BUFFER text = { 0 };
	vec_for_each(option, &filter->options)
		buffer_printf(&text, "%s%s", text.count ? " " : "", *option);
	if (profile->filter_text)
		buffer_printf(&text, "%s%s", text.count ? " and " : "", profile->filter_text);
	profile->filter_text = text.count ? profile_string(profile, buffer_text(&text)) : NULL;
}

static void choose_samples_and_markers(const struct filter *filter, struct profile *profile)
{
	AUTO_FREE bool *process_passes = mark_processes(filter, profile);
	AUTO_FREE bool *thread_passes = mark_threads(filter, profile, process_passes);
	AUTO_FREE bool *focused = mark_stacks(profile, &filter->focus);
	AUTO_FREE bool *ignored = mark_stacks(profile, &filter->ignore);
	AUTO_FREE struct time_range *ranges = time_ranges_of(filter, profile);

	AUTO_FREE bool *stays = xcalloc(profile->samples.count, sizeof(*stays));
	samples_for_each(sample, &profile->samples) {
		stays[sample_index(sample)] =
			thread_passes[sample->thread] &&
			passes_time(ranges, profile, profile->threads.items[sample->thread].process,
				    sample->time_ns) &&
			passes_state(filter, profile, sample) &&
			passes_labels(filter, &profile->label_sets.items[sample->labels]) &&
			(!filter->focus.count || focused[sample->stack]) &&
			!(filter->ignore.count && ignored[sample->stack]);
	}
	samples_keep(&profile->samples, stays);

	carry_lasting_markers(ranges, profile);
	// A marker of a whole process bears on each of its threads and stacks.
	size_t kept = 0;
	vec_for_each(marker, &profile->markers) {
		bool passes = passes_time(ranges, profile, marker->process, marker->time_ns) &&
			      (marker->thread == PROFILE_NONE || thread_passes[marker->thread]) &&
			      (marker->stack == PROFILE_NONE ||
			       ((!filter->focus.count || focused[marker->stack]) && !ignored[marker->stack]));
		if (process_passes[marker->process] &&
		    (passes || (filter->lasting_markers && marker_is_lasting(marker))))
			profile->markers.items[kept++] = *marker;
	}
	profile->markers.count = kept;

	struct time_range span = time_ranges_span(ranges, profile);
	profile->cut_start_ns = MIN(MAX(span.from_ns, profile->cut_start_ns), span.to_ns);
	profile->cut_end_ns = profile->duration_ns - span.to_ns;
}

void filter_apply(const struct filter *filter, struct profile *profile)
{
	describe(filter, profile);
	if (filter->application.count) {
		origins_choose_application(profile, &filter->application);
		samples_mark_idle(profile);
	}
	if (filter->full_names)
		namesakes_use_labels(profile);

	size_t count = profile->samples.count;
	choose_samples_and_markers(filter, profile);
	profile->is_filtered |= profile->samples.count < count;
	if (filter->event || !filter->all_events)
		filter_keep_event(filter->event, profile);
}

void filter_deinit(struct filter *filter)
{
	vec_free(&filter->processes);
	vec_free(&filter->threads);
	vec_free(&filter->containers);
	vec_free(&filter->source_roots);
	vec_free(&filter->focus);
	vec_free(&filter->ignore);
	vec_free(&filter->labels);
	vec_free(&filter->frames.only);
	vec_free(&filter->application);
	vec_for_each(option, &filter->options)
		free(*option);
	vec_free(&filter->options);
}
