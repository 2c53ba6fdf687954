/* The viewer of web/, followed by a profile as JSON. */
#include "export/html.h"

#include "base/clock.h"
#include "export/overlay.h"
#include "profile/activity.h"
#include "profile/advice.h"
#include "profile/events.h"
#include "profile/namesakes.h"
#include "profile/programs.h"
#include "profile/title.h"

/* web/data.js has the same. */
enum function_role { ROLE_NATIVE, ROLE_LIBRARY, ROLE_APPLICATION, ROLE_GAP, ROLE_OBJECT, ROLE_INLINED };
enum sample_state { SAMPLE_IS_RUNNING, SAMPLE_IS_WAITING, SAMPLE_IS_IDLE };

/* The events that the page can switch between. Each has a summary, and the default comes first. */
struct page_events {
	const struct profile_event *items[MAX_EVENTS_SHOWN]; // NULL in a profile that has none.
	struct measure measures[MAX_EVENTS_SHOWN + 1]; // The last is for the samples of all further events.
	size_t count;
	uint8_t *of_stream;
};

static void page_events_deinit(struct page_events *page)
{
	free(page->of_stream);
}

#define AUTO_PAGE_EVENTS CLEANUP(page_events_deinit) struct page_events

static void add_event(struct page_events *page, const struct profile *profile,
		      const struct profile_event *event)
{
	for (size_t i = 0; i < profile->streams.count; i++) {
		if (streams_add_up(&profile->streams.items[i], &event->stream))
			page->of_stream[i] = page->count;
	}
	AUTO_EVENT_VIEW view = event_view_of(profile, event);
	page->measures[page->count] = measure_of(&view.profile);
	page->items[page->count++] = event;
}

static struct page_events page_events_of(const struct profile *profile, const struct profile_events *events)
{
	struct page_events page = { .measures[MAX_EVENTS_SHOWN].quantum = 1,
				    .of_stream = xmalloc(profile->streams.count) };
	memset(page.of_stream, MAX_EVENTS_SHOWN, profile->streams.count);
	const struct profile_event *first =
		profile->chosen.kind ? events_find(events, profile->chosen.event) : NULL;
	add_event(&page, profile, first ?: events_default(events));
	vec_for_each(event, events) {
		if (!first && event != page.items[0] && !stream_is_jit(&event->stream) &&
		    page.count < MAX_EVENTS_SHOWN)
			add_event(&page, profile, event);
	}
	return page;
}

static void put_run(struct json *json, const struct profile_run *run)
{
	json_begin_object(json, NULL);
	json_string(json, "command", run->command);
	json_string(json, "host", run->host);
	json_string(json, "kernel", run->kernel);
	json_string(json, "version", run->recorder_version);
	json_uint(json, "wall_ms", run->wall_ns / NS_PER_MS);
	json_end_object(json);
}

static void put_flaws(struct json *json, const struct health *health)
{
	const struct {
		const char *name;
		uint64_t count;
	} flaws[] = {
		{ "lost", health->lost },	    { "unnamed", health->unnamed },
		{ "ambiguous", health->ambiguous }, { "unknown", health->unknown },
		{ "truncated", health->truncated }, { "broken", health->broken },
		{ "partial", health->partial },	    { "approximate", health->approximate },
		{ "inlined", health->inlined },
	};
	json_begin_array(json, "flaws");
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		json_begin_object(json, NULL);
		json_string(json, "name", flaws[i].name);
		json_uint(json, "count", flaws[i].count);
		json_double(json, "percent",
			    i == 0 ? health_lost_percent(health) : health_percent(health, flaws[i].count));
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_notes(struct json *json, const struct profile *profile, bool warnings)
{
	vec_for_each(note, &profile->notes) {
		if (note->warning == warnings)
			json_string(json, NULL, note->text);
	}
}

/* What was recorded, and how well. */
static void put_summary(struct json *json, const struct profile *profile, const char *title)
{
	struct measure measure = measure_of(profile);
	struct health health = health_of(profile);
	json_begin_object(json, NULL);
	json_string(json, "title", title);
	json_string(json, "filters", profile->filter_text ?: "");
	json_uint(json, "samples", health.samples);
	json_uint(json, "from_us", profile->cut_start_ns / NS_PER_US);
	json_uint(json, "to_us", (profile->duration_ns - profile->cut_end_ns) / NS_PER_US);
	json_string(json, "event", measure.event);
	json_string(json, "kind", stream_kind_name(measure.kind));
	json_uint(json, "total", measure.total);
	json_string(json, "unit", measure.unit);
	json_uint(json, "quantum_ns", measure.is_time ? measure.quantum : 0);
	JSON_ARRAY(json, "runs", run, &profile->runs, put_run(json, run));
	put_flaws(json, &health);

	struct advice advice = advice_for(profile, &health);
	json_begin_array(json, "warnings");
	vec_for_each(sentence, &advice)
		json_string(json, NULL, *sentence);
	put_notes(json, profile, true);
	json_end_array(json);
	json_begin_array(json, "notes");
	put_notes(json, profile, false);
	json_end_array(json);
	json_end_object(json);
}

static void put_thread(struct html_writer *writer, const struct profile_thread *thread)
{
	json_begin_object(&writer->json, NULL);
	json_int(&writer->json, "tid", thread->tid);
	json_string(&writer->json, "name", thread->name);
	json_int(&writer->json, "process", used_number(&writer->used.processes, thread->process));
	json_end_object(&writer->json);
}

static void put_process(struct json *json, const struct profile_process *process)
{
	json_begin_object(json, NULL);
	json_int(json, "pid", process->pid);
	json_string(json, "name", process->name);
	AUTO_FREE char *container =
		xstrndup(process->container, (size_t)container_short_length(process->container));
	json_string(json, "container", container);
	json_end_object(json);
}

static void put_tier(struct json *json, const struct tier *tier)
{
	json_begin_object(json, NULL);
	json_string(json, "kind", code_kind_name(tier->kind));
	json_string(json, "name", tier_name(tier));
	json_end_object(json);
}

/* The viewer also has a table, where a mark must name its caller. */
static uint32_t label_of(struct html_writer *writer, const struct profile_function *function)
{
	AUTO_FREE char *mark = function->kind == NAME_INLINED ? function_full_name(function) : NULL;
	return intern_string(&writer->strings, mark ?: function->label);
}

/* The page chooses frames as profile/frame_filter.h does, and this is all that it needs to know. */
static enum function_role role_of(const struct profile_function *function)
{
	if (name_is_gap(function->kind))
		return ROLE_GAP;
	if (function->kind == NAME_OBJECT)
		return ROLE_OBJECT;
	if (function->kind == NAME_INLINED)
		return ROLE_INLINED;
	if (function->origin == ORIGIN_APPLICATION)
		return ROLE_APPLICATION;
	return function_is_managed(function) ? ROLE_LIBRARY : ROLE_NATIVE;
}

static void put_functions(struct html_writer *writer)
{
	struct json *json = &writer->json;
	const struct profile_function *functions = writer->profile->functions.items;
	const struct used_table *used = &writer->used.functions;
	json_begin_object(json, "functions");
	PUT_COLUMN(json, "name", i, &used->indexes, intern_string(&writer->strings, functions[*i].name));
	PUT_COLUMN(json, "signature", i, &used->indexes,
		   intern_string(&writer->strings, functions[*i].signature));
	PUT_COLUMN(json, "label", i, &used->indexes, label_of(writer, &functions[*i]));
	PUT_COLUMN(json, "file", i, &used->indexes, intern_string(&writer->strings, functions[*i].file));
	PUT_COLUMN(json, "module", i, &used->indexes, intern_string(&writer->strings, functions[*i].module));
	PUT_COLUMN(json, "short_path", i, &used->indexes,
		   intern_string(&writer->strings, functions[*i].short_path));
	PUT_COLUMN(json, "line", i, &used->indexes, functions[*i].line);
	PUT_COLUMN(json, "role", i, &used->indexes, role_of(&functions[*i]));
	json_end_object(json);
}

static void put_locations(struct html_writer *writer)
{
	struct json *json = &writer->json;
	const struct used *used = &writer->used;
	AUTO_VEC(struct profile_location) locations = { 0 };
	AUTO_VEC(struct profile_frame) frames = { 0 };
	vec_for_each(index, &used->locations.indexes) {
		const struct profile_location *location = &writer->profile->locations.items[*index];
		vec_push(&locations, *location);
		vec_last(&locations)->first_frame = (uint32_t)frames.count;
		for (uint32_t f = 0; f < location->frame_count; f++)
			vec_push(&frames, profile_location_frames(writer->profile, location)[f]);
	}

	json_begin_object(json, "locations");
	PUT_COLUMN(json, "first_frame", at, &locations, at->first_frame);
	PUT_COLUMN(json, "frame_count", at, &locations, at->frame_count);
	PUT_COLUMN(json, "tier", at, &locations, used_number(&used->tiers, at->tier));
	PUT_COLUMN(json, "code", at, &locations, used_number(&used->codes, at->code));
	PUT_COLUMN(json, "offset", at, &locations, at->offset - (at->returns && at->offset));
	json_end_object(json);
	json_begin_object(json, "frames");
	PUT_COLUMN(json, "function", frame, &frames, used_number(&used->functions, frame->function));
	PUT_COLUMN(json, "line", frame, &frames, frame->line);
	json_end_object(json);
}

static enum sample_state state_of(const struct profile *profile, const struct profile_sample *sample)
{
	if (sample->is_idle)
		return SAMPLE_IS_IDLE;
	return profile_sample_waits(profile, sample) ? SAMPLE_IS_WAITING : SAMPLE_IS_RUNNING;
}

static void put_activity(struct json *json, const struct profile *profile, enum activity activity)
{
	json_begin_object(json, NULL);
	json_string(json, "title", activity_title(activity));
	json_string(json, "stand_in", activity_stand_in(activity));
	json_bool(json, "is_known", activity != ACTIVITY_COLLECTOR || !profile->hides_collector);
	json_end_object(json);
}

/* Like PUT_COLUMN. */
#define PUT_SAMPLE_COLUMN(json, key, item, samples, value) \
	do { \
		int64_t last_ = 0; \
		json_begin_array(json, key); \
		samples_for_each(item, samples) \
			put_difference(json, (int64_t)(value), &last_); \
		json_end_array(json); \
	} while (0)

static void put_samples(struct html_writer *writer, const struct page_events *events)
{
	struct json *json = &writer->json;
	const struct profile *profile = writer->profile;
	const struct used *used = &writer->used;
	json_begin_object(json, "stacks");
	PUT_COLUMN(json, "caller", i, &used->stacks.indexes,
		   used_number(&used->stacks, profile_stack_at(profile, *i).caller));
	PUT_COLUMN(json, "location", i, &used->stacks.indexes,
		   used_number(&used->locations, profile_stack_at(profile, *i).location));
	json_end_object(json);

	json_begin_object(json, "samples");
	PUT_SAMPLE_COLUMN(json, "time_us", sample, &profile->samples, sample->time_ns / NS_PER_US);
	PUT_SAMPLE_COLUMN(json, "weight", sample, &profile->samples,
			  measure_value(&events->measures[events->of_stream[sample->stream]], sample));
	PUT_SAMPLE_COLUMN(json, "event", sample, &profile->samples, events->of_stream[sample->stream]);
	PUT_SAMPLE_COLUMN(json, "stack", sample, &profile->samples,
			  used_number(&used->stacks, sample->stack));
	PUT_SAMPLE_COLUMN(json, "thread", sample, &profile->samples,
			  used_number(&used->threads, sample->thread));
	PUT_SAMPLE_COLUMN(json, "state", sample, &profile->samples, state_of(profile, sample));
	PUT_SAMPLE_COLUMN(json, "activity", sample, &profile->samples, sample->activity);
	json_end_object(json);

	json_begin_array(json, "activities");
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		put_activity(json, profile, activity);
	json_end_array(json);
	json_bool(json, "frames_chosen", profile->has_chosen_frames);
}

/* Writes the page, and leaves its JSON object open for the summaries. */
static struct json begin_page(const struct profile *profile, const struct page_events *events,
			      const struct export_options *options, FILE *out)
{
	struct html_writer writer = { .json = { .out = out }, .profile = profile, .used = used_of(profile) };
	struct json *json = &writer.json;
	const struct used *used = &writer.used;
	fputs((const char *)viewer_page, out);
	fputs("<script id=\"profile\" type=\"application/json\">", out);
	json_begin_object(json, NULL);
	html_put_findings(&writer);
	JSON_ARRAY(json, "processes", i, &used->processes.indexes,
		   put_process(json, &profile->processes.items[*i]));
	JSON_ARRAY(json, "threads", i, &used->threads.indexes,
		   put_thread(&writer, &profile->threads.items[*i]));
	JSON_ARRAY(json, "tiers", i, &used->tiers.indexes, put_tier(json, &profile->tiers.items[*i]));
	put_functions(&writer);
	put_locations(&writer);
	put_samples(&writer, events);
	html_put_codes(&writer, options);
	JSON_ARRAY(json, "strings", string, &writer.strings.keys, json_string(json, NULL, string->bytes));

	used_deinit(&writer.used);
	intern_table_deinit(&writer.strings);
	map_deinit(&writer.lines);
	return writer.json;
}

static void end_page(struct json *json)
{
	json_end_object(json);
	fputs("</script>\n", json->out);
}

static struct error *write_html(const struct profile *profile, const struct export_options *options,
				FILE *out)
{
	AUTO_EVENTS events = events_of(profile);
	AUTO_PAGE_EVENTS page = page_events_of(profile, &events);
	struct json json = begin_page(profile, &page, options, out);
	AUTO_FREE char *title = title_of_command(export_title(profile));
	json_begin_array(&json, "summaries");
	for (size_t i = 0; i < page.count; i++) {
		AUTO_EVENT_VIEW view = event_view_of(profile, page.items[i]);
		put_summary(&json, &view.profile, title);
	}
	json_end_array(&json);
	end_page(&json);
	return NULL;
}

static void write_html_diff(const struct diff *diff, const char *const names[DIFF_SIDES], FILE *out)
{
	SCOPED(profile) overlay = overlay_create(diff);
	activities_assign(overlay);
	struct page_events one_event = { .measures[0].quantum = 1, .of_stream = (uint8_t[]){ 0 } };
	struct json json = begin_page(overlay, &one_event, &(struct export_options){ 0 }, out);
	json_begin_array(&json, "summaries");
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		put_summary(&json, diff->tally[side]->profile, names[side]);
	json_end_array(&json);

	json_begin_object(&json, "comparison");
	json_bool(&json, "absolute", diff->options.absolute);
	json_double(&json, "critical_z", diff->critical_z);
	json_begin_array(&json, "side_of_sample");
	samples_for_each(sample, &overlay->samples)
		json_uint(&json, NULL, overlay_side(overlay, sample));
	json_end_array(&json);
	json_begin_array(&json, "scales");
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		json_double(&json, NULL, overlay_scale(diff, side));
	json_end_array(&json);
	json_end_object(&json);
	end_page(&json);
}

const struct exporter html_exporter = {
	.name = "html",
	.suffix = ".html",
	.all_events = true,
	.write = write_html,
	.write_diff = write_html_diff,
};
