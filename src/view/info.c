#include "view/info.h"

#include <elf.h>
#include <inttypes.h>

#include "base/clock.h"
#include "profile/advice.h"
#include "profile/markers.h"
#include "profile/programs.h"
#include "view/overview.h"

enum { MAX_LISTED = 20, FLAW_COUNT = 8 };

struct health_flaw {
	const char *name, *meaning;
	uint64_t count;
};

static void list_flaws(const struct health *health, struct health_flaw flaws_out[FLAW_COUNT])
{
	const struct health_flaw flaws[FLAW_COUNT] = {
		{ "unknown", "an address in no mapping", health->unknown },
		{ "unnamed", "generated code that nobody named", health->unnamed },
		{ "ambiguous", "more than one function fits", health->ambiguous },
		{ "truncated", "the stack copy ran out", health->truncated },
		{ "broken", "unwinding failed", health->broken },
		{ "partial", "frames are known to be missing", health->partial },
		{ "approximate", "compiled with positions only at calls", health->approximate },
		{ "inlined", "the innermost inlined frames are not known", health->inlined },
	};
	memcpy(flaws_out, flaws, sizeof(flaws));
}

/* Samples by stream, process and thread. */
struct sample_totals {
	uint64_t *streams, *processes, *threads;
};

static struct sample_totals totals_of(const struct profile *profile)
{
	struct sample_totals totals = {
		.streams = xcalloc(profile->streams.count, sizeof(uint64_t)),
		.processes = xcalloc(profile->processes.count, sizeof(uint64_t)),
		.threads = xcalloc(profile->threads.count, sizeof(uint64_t)),
	};
	samples_for_each(sample, &profile->samples) {
		totals.streams[sample->stream]++;
		totals.processes[profile->threads.items[sample->thread].process]++;
		totals.threads[sample->thread]++;
	}
	return totals;
}

static void sample_totals_deinit(struct sample_totals *totals)
{
	free(totals->streams);
	free(totals->processes);
	free(totals->threads);
}

static const char *machine_name(uint16_t machine)
{
	return machine == EM_X86_64 ? "x86_64" : machine == EM_AARCH64 ? "aarch64" : "unknown";
}

struct date {
	char text[32];
};

static struct date format_date(uint64_t wall_ns)
{
	struct date date = { "" };
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct tm parts;
	if (gmtime_r(&seconds, &parts))
		strftime(date.text, sizeof(date.text), "%FT%TZ", &parts);
	return date;
}

static double seconds_of(uint64_t ns)
{
	return (double)ns / (double)NS_PER_S;
}

static void print_runs(const struct profile *profile, FILE *out)
{
	for (size_t i = 0; i < MIN(profile->runs.count, MAX_LISTED); i++) {
		const struct profile_run *run = &profile->runs.items[i];
		fprintf(out, "Command:   %s\n", run->command);
		fprintf(out, "Recorded:  %s for %.2f s, by jitsight %s%s\n", format_date(run->wall_ns).text,
			seconds_of(run->end_ns - run->start_ns), run->recorder_version,
			run->complete ? "" : " (cut short)");
		fprintf(out, "Host:      %s, Linux %s, %s\n\n", run->host, run->kernel,
			machine_name(run->machine));
	}
	if (profile->runs.count > MAX_LISTED)
		fprintf(out, "... and %zu more recordings; --json lists all\n\n",
			profile->runs.count - MAX_LISTED);
}

static void print_count(const char *name, uint64_t count, double percent, const char *meaning, FILE *out)
{
	fprintf(out, "  %-12s %9" PRIu64 " %6.2f%%%s%s\n", name, count, percent, *meaning ? "  " : "",
		meaning);
}

static void print_health(const struct health *health, const char *of_event, FILE *out)
{
	struct health_flaw flaws[FLAW_COUNT];
	list_flaws(health, flaws);
	fprintf(out, "\nHealth%s\n", of_event);
	print_count("lost", health->lost, health_lost_percent(health), "taken, but not recorded", out);
	for (size_t i = 0; i < FLAW_COUNT; i++)
		print_count(flaws[i].name, flaws[i].count, health_percent(health, flaws[i].count),
			    flaws[i].meaning, out);

	if (health->evidence[EVIDENCE_NONE] == health->samples)
		return;
	fputs("\nEvidence for the names of generated code\n", out);
	for (enum evidence i = EVIDENCE_NONE + 1; i < EVIDENCE_COUNT; i++) {
		if (health->evidence[i])
			print_count(evidence_name(i), health->evidence[i],
				    health_percent(health, health->evidence[i]), "", out);
	}
}

static int compare_busiest(const void *left, const void *right, void *counts_pointer)
{
	const uint64_t *counts = counts_pointer;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(counts[b], counts[a]) ?: COMPARE(a, b);
}

static void print_threads(const struct profile *profile, const char *of_event, FILE *out)
{
	CLEANUP(sample_totals_deinit) struct sample_totals totals = totals_of(profile);
	struct measure measure = measure_of(profile);
	AUTO_FREE uint64_t *values = measure_by_thread(&measure, profile);
	AUTO_VEC(uint32_t) order = { 0 };
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (values[i])
			vec_push(&order, i);
	}
	if (!order.count)
		return;
	qsort_r(order.items, order.count, sizeof(*order.items), compare_busiest, values);

	fprintf(out, "\nThreads%s\n  %9s %7s %8s %8s  %s\n", of_event, "samples", "share", "pid", "tid",
		"process: thread");
	for (size_t i = 0; i < MIN(order.count, MAX_LISTED); i++) {
		const struct profile_thread *thread = &profile->threads.items[order.items[i]];
		const struct profile_process *process = &profile->processes.items[thread->process];
		fprintf(out, "  %9" PRIu64 " %6.2f%% %8d %8d  %s: %s%s%.*s\n", totals.threads[order.items[i]],
			measure_percent(&measure, values[order.items[i]]), process->pid, thread->tid,
			process->name, thread->name, *process->container ? ", in container " : "",
			container_short_length(process->container), process->container);
	}
	if (order.count > MAX_LISTED)
		fprintf(out, "  ... and %zu more; --json lists all\n", order.count - MAX_LISTED);
}

/* A merged file has the same stream once for each run. */
static void print_streams(const struct profile *profile, FILE *out)
{
	CLEANUP(sample_totals_deinit) struct sample_totals totals = totals_of(profile);
	CLEANUP(intern_table_deinit) struct intern_table texts = { 0 };
	AUTO_FREE uint64_t *counts = xcalloc(profile->streams.count, sizeof(*counts));
	for (size_t i = 0; i < profile->streams.count; i++) {
		const struct stream *stream = &profile->streams.items[i];
		if (stream_is_jit(stream))
			continue;
		AUTO_FREE char *rate = xasprintf(" at %u Hz", stream->frequency_hz);
		AUTO_FREE char *text = xasprintf("%s%s, by the %s sampler", stream->event,
						 stream->frequency_hz ? rate : "", stream->sampler);
		counts[intern_string(&texts, text)] += totals.streams[i];
	}
	for (uint32_t i = 0; i < texts.keys.count; i++)
		fprintf(out, "Samples:   %" PRIu64 " of %s\n", counts[i], intern_get(&texts, i));
}

static void print_markers(const struct profile *profile, FILE *out)
{
	AUTO_MARKER_SUMS sums = markers_by_kind(profile);
	vec_for_each(sum, &sums)
		fprintf(out, "Markers:   %" PRIu64 " of %s\n", sum->count, sum->first->kind);
}

static void print_events(const struct profile *profile, const struct profile_events *events, FILE *out)
{
	fprintf(out, "\nEvents\n  %9s %9s %7s %7s %7s  event\n", "samples", "total", "lost", "unnamed",
		"broken");
	for (size_t i = 0; i < MIN(events->count, MAX_EVENTS_SHOWN); i++) {
		const struct profile_event *event = &events->items[i];
		if (stream_is_jit(&event->stream)) {
			fprintf(out, "  %43s  %s, which makes only markers\n", "", event->stream.event);
			continue;
		}
		AUTO_EVENT_VIEW view = event_view_of(profile, event);
		struct health health = health_of(&view.profile);
		fprintf(out, "  %9zu %9s %6.2f%% %6.2f%% %6.2f%%  %s\n", event->samples,
			amount_of(event->stream.kind, event->weight).text, health_lost_percent(&health),
			health_percent(&health, health.unnamed), health_percent(&health, health.broken),
			event->stream.event);
	}
}

/* Those that the filter has left. */
static struct profile_events events_left(const struct profile *profile)
{
	struct profile_events events = events_of(profile);
	const struct profile_event *chosen =
		profile->chosen.kind ? events_find(&events, stream_general_name(&profile->chosen)) : NULL;
	if (chosen) {
		events.items[0] = *chosen;
		events.count = 1;
	}
	return events;
}

void info_print(const struct profile *profile, FILE *out)
{
	print_runs(profile, out);
	print_streams(profile, out);
	print_markers(profile, out);
	AUTO_EVENTS events = events_left(profile);
	if (events.count > 1)
		print_events(profile, &events, out);

	AUTO_EVENT_VIEW view = event_view_of_default(profile);
	struct health health = health_of(&view.profile);
	AUTO_FREE char *of_event =
		events.count > 1 ? xasprintf(" of %s", view.profile.chosen.event) : xstrdup("");
	print_health(&health, of_event, out);
	print_threads(&view.profile, of_event, out);

	if (profile->counters.count)
		fputs("\nCounters\n", out);
	vec_for_each(counter, &profile->counters)
		fprintf(out, "  %9" PRIu64 "  %s\n", counter->value, counter->name);

	struct advice advice = advice_for_all_events(profile);
	if (advice.count || profile->notes.count)
		fputs("\nNotes\n", out);
	vec_for_each(note, &profile->notes)
		fprintf(out, "  %s%s\n", note->warning ? "Warning: " : "", note->text);
	vec_for_each(sentence, &advice)
		fprintf(out, "  %s\n", *sentence);
}

void info_json_health(struct json *json, const struct health *health)
{
	struct health_flaw flaws[FLAW_COUNT];
	list_flaws(health, flaws);
	json_uint(json, "samples", health->samples);
	json_uint(json, "lost", health->lost);
	for (size_t i = 0; i < FLAW_COUNT; i++)
		json_uint(json, flaws[i].name, flaws[i].count);
}

static void json_runs(struct json *json, const struct profile *profile)
{
	json_begin_array(json, "runs");
	vec_for_each(run, &profile->runs) {
		json_begin_object(json, NULL);
		json_string(json, "command", run->command);
		json_string(json, "host", run->host);
		json_string(json, "kernel", run->kernel);
		json_string(json, "machine", machine_name(run->machine));
		json_string(json, "recorder_version", run->recorder_version);
		json_string(json, "started", format_date(run->wall_ns).text);
		json_uint(json, "start_ns", run->start_ns);
		json_uint(json, "end_ns", run->end_ns);
		json_bool(json, "complete", run->complete);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_streams(struct json *json, const struct profile *profile, const struct sample_totals *totals)
{
	json_begin_array(json, "streams");
	vec_for_each(stream, &profile->streams) {
		json_begin_object(json, NULL);
		json_string(json, "event", stream->event);
		json_string(json, "kind", stream_kind_name(stream->kind));
		json_string(json, "unit", stream_kind_unit(stream->kind));
		json_string(json, "sampler", stream->sampler);
		json_uint(json, "frequency_hz", stream->frequency_hz);
		json_uint(json, "samples", totals->streams[stream - profile->streams.items]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_events(struct json *json, const struct profile *profile)
{
	AUTO_EVENTS events = events_left(profile);
	json_begin_array(json, "events");
	for (size_t i = 0; i < MIN(events.count, MAX_EVENTS_SHOWN); i++) {
		AUTO_EVENT_VIEW view = event_view_of(profile, &events.items[i]);
		struct health health = health_of(&view.profile);
		json_begin_object(json, NULL);
		event_write_json(&events.items[i], json);
		info_json_health(json, &health);
		json_end_object(json);
	}
	json_end_array(json);

	AUTO_MARKER_SUMS sums = markers_by_kind(profile);
	json_begin_object(json, "markers");
	vec_for_each(sum, &sums)
		json_uint(json, sum->first->kind, sum->count);
	json_end_object(json);
}

static void json_tasks(struct json *json, const struct profile *profile, const struct sample_totals *totals)
{
	json_begin_array(json, "processes");
	vec_for_each(process, &profile->processes) {
		json_begin_object(json, NULL);
		json_int(json, "pid", process->pid);
		json_string(json, "name", process->name);
		json_string(json, "container", process->container);
		json_uint(json, "run", process->run);
		json_uint(json, "samples", totals->processes[process - profile->processes.items]);
		json_end_object(json);
	}
	json_end_array(json);

	json_begin_array(json, "threads");
	vec_for_each(thread, &profile->threads) {
		json_begin_object(json, NULL);
		json_int(json, "tid", thread->tid);
		json_int(json, "pid", profile->processes.items[thread->process].pid);
		json_string(json, "name", thread->name);
		json_uint(json, "process", thread->process);
		json_uint(json, "samples", totals->threads[thread - profile->threads.items]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_remarks(struct json *json, const struct profile *profile)
{
	json_begin_array(json, "notes");
	vec_for_each(note, &profile->notes) {
		json_begin_object(json, NULL);
		json_bool(json, "warning", note->warning);
		json_string(json, "text", note->text);
		json_end_object(json);
	}
	json_end_array(json);

	struct advice advice = advice_for_all_events(profile);
	JSON_ARRAY(json, "advice", sentence, &advice, json_string(json, NULL, *sentence));
}

void info_write_json(const struct profile *profile, FILE *out)
{
	CLEANUP(sample_totals_deinit) struct sample_totals totals = totals_of(profile);
	struct health health = health_of(profile);
	struct json json = { .out = out };
	json_begin_object(&json, NULL);
	info_json_health(&json, &health);
	json_uint(&json, "duration_ns", profile->duration_ns);

	json_begin_object(&json, "evidence");
	for (enum evidence i = 0; i < EVIDENCE_COUNT; i++)
		json_uint(&json, evidence_name(i), health.evidence[i]);
	json_end_object(&json);

	json_begin_object(&json, "counters");
	vec_for_each(counter, &profile->counters)
		json_uint(&json, counter->name, counter->value);
	json_end_object(&json);

	json_remarks(&json, profile);
	json_runs(&json, profile);
	json_streams(&json, profile, &totals);
	json_events(&json, profile);
	json_tasks(&json, profile, &totals);
	json_end_object(&json);
	fputc('\n', out);
}
