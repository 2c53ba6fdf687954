#include "view/overview.h"

#include "profile/lookup.h"
#include "profile/sites.h"

enum { FUNCTIONS_PER_EVENT = 4, MAX_COLUMN_WIDTH = 24 };
static const double LEAST_PERCENT = 2;

void overview_deinit(struct overview *overview)
{
	vec_for_each(column, &overview->columns)
		map_deinit(&column->values);
	vec_free(&overview->columns);
	vec_free(&overview->functions);
}

static void add_function(struct overview *overview, uint32_t function)
{
	vec_for_each(known, &overview->functions) {
		if (*known == function)
			return;
	}
	vec_push(&overview->functions, function);
}

static void add_column(struct overview *overview, const struct profile *profile,
		       const struct profile_event *event)
{
	AUTO_EVENT_VIEW view = event_view_of(profile, event);
	struct overview_column column = { *event, measure_of(&view.profile) };
	AUTO_SITE_SUMS sums = sites_add_up(&view.profile, &column.measure, SITES_BY_FUNCTION);
	vec_for_each(sum, &sums)
		map_insert(&column.values, sum->site.function)->value = sum->value;
	uint64_t whole = column.measure.total - sites_drop_idle(&column.measure, &sums);
	for (size_t i = 0; i < MIN(sums.count, FUNCTIONS_PER_EVENT); i++) {
		if (100 * (double)sums.items[i].value >= LEAST_PERCENT * (double)whole)
			add_function(overview, sums.items[i].site.function);
	}
	vec_push(&overview->columns, column);
}

struct overview overview_of(const struct profile *profile)
{
	struct overview overview = { 0 };
	AUTO_EVENTS events = events_of(profile);
	if (profile->chosen.kind || events_count_sampled(&events) < 2)
		return overview;
	const struct profile_event *first = events_default(&events);
	add_column(&overview, profile, first);
	vec_for_each(event, &events) {
		if (event != first && !stream_is_jit(&event->stream) &&
		    overview.columns.count < MAX_EVENTS_SHOWN)
			add_column(&overview, profile, event);
	}
	return overview;
}

static uint64_t value_of(const struct overview_column *column, uint32_t function)
{
	const struct map_entry *entry = map_find(&column->values, function);
	return entry ? entry->value : 0;
}

double overview_percent(const struct overview_column *column, uint32_t function)
{
	return measure_percent(&column->measure, value_of(column, function));
}

static int width_of(const struct overview_column *column)
{
	return MAX(PAGE_SHARE_WIDTH, (int)strnlen(column->event.stream.event, MAX_COLUMN_WIDTH));
}

static void put_function(const struct overview *overview, const struct profile *profile, uint32_t function,
			 struct page *page)
{
	vec_for_each(column, &overview->columns) {
		page_put(page, STYLE_PLAIN, "%*s", width_of(column) - PAGE_SHARE_WIDTH, "");
		page_share(page, value_of(column, function), column->measure.total, true);
		page_put(page, STYLE_PLAIN, "  ");
	}
	page_function(page, &profile->functions.items[function]);
	page_end_line_of(page, function);
}

void overview_report(const struct profile *profile, struct page *page)
{
	AUTO_OVERVIEW overview = overview_of(profile);
	if (!overview.columns.count)
		return;
	vec_for_each(column, &overview.columns)
		page_put(page, STYLE_TITLE, "%*s  ", width_of(column), column->event.stream.event);
	page_line(page, STYLE_TITLE, "function of the program, with the libraries that it calls");
	vec_for_each(column, &overview.columns) {
		const struct profile_event *event = &column->event;
		page_put(page, STYLE_PLAIN, "%*s  ", width_of(column),
			 event->samples ? amount_of(event->stream.kind, event->weight).text : "none");
	}
	page_line(page, STYLE_FAINT, "in all");
	vec_for_each(function, &overview.functions)
		put_function(&overview, profile, *function, page);
	page_end_line(page);
}

void event_write_json(const struct profile_event *event, struct json *json)
{
	json_string(json, "event", event->stream.event);
	json_string(json, "kind", stream_kind_name(event->stream.kind));
	json_string(json, "unit", stream_kind_unit(event->stream.kind));
	json_uint(json, "weight", event->weight < 0x1p63 ? (uint64_t)event->weight : INT64_MAX);
}

static void write_event(const struct profile_event *event, struct json *json)
{
	json_begin_object(json, NULL);
	event_write_json(event, json);
	json_uint(json, "samples", event->samples);
	json_end_object(json);
}

static void write_function(const struct overview *overview, const struct profile *profile, uint32_t function,
			   struct json *json)
{
	json_begin_object(json, NULL);
	function_write_json(&profile->functions.items[function], json);
	json_begin_object(json, "percent");
	vec_for_each(column, &overview->columns)
		json_double(json, column->event.stream.event, overview_percent(column, function));
	json_end_object(json);
	json_end_object(json);
}

void overview_report_json(const struct profile *profile, struct json *json)
{
	AUTO_OVERVIEW overview = overview_of(profile);
	if (!overview.columns.count)
		return;
	JSON_ARRAY(json, "events", column, &overview.columns, write_event(&column->event, json));
	JSON_ARRAY(json, "overview", function, &overview.functions,
		   write_function(&overview, profile, *function, json));
}
