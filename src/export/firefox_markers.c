#include "export/firefox_markers.h"

#include "base/clock.h"
#include "base/text.h"
#include "view/markers.h"

enum { PHASE_INSTANT, PHASE_INTERVAL };
enum schema_id { SCHEMA_COMPILATION, SCHEMA_PAUSE, SCHEMA_DEOPTIMIZATION, SCHEMA_DECISION };

struct schema_field {
	const char *key, *label, *format;
};

static const struct schema_field compilation_fields[] = {
	{ "name", "Function", "string" },
	{ "size", "Size", "bytes" },
	{ 0 },
};

static const struct schema_field marker_fields[] = {
	{ "function", "Function", "string" }, { "caller", "Caller", "string" }, { "place", "Line", "string" },
	{ "reason", "Reason", "string" },     { "count", "Count", "integer" },	{ 0 },
};

static const struct schema {
	const char *name, *label;
	bool on_timeline;
	const struct schema_field *fields;
} schemas[] = {
	[SCHEMA_COMPILATION] = { "Compilation", "{marker.data.name}", false, compilation_fields },
	[SCHEMA_PAUSE] = { "Pause", "{marker.data.reason}", true, marker_fields },
	[SCHEMA_DEOPTIMIZATION] = { "Deoptimization", "{marker.data.function} {marker.data.reason}", true,
				    marker_fields },
	[SCHEMA_DECISION] = { "JitDecision", "{marker.data.function} {marker.data.reason}", false,
			      marker_fields },
};

static void put_field(struct json *json, const struct schema_field *field)
{
	json_begin_object(json, NULL);
	json_string(json, "key", field->key);
	json_string(json, "label", field->label);
	json_string(json, "format", field->format);
	json_bool(json, "searchable", true);
	json_end_object(json);
}

static void put_schema(struct json *json, const struct schema *schema)
{
	json_begin_object(json, NULL);
	json_string(json, "name", schema->name);
	json_string(json, "tableLabel", schema->label);
	json_string(json, "chartLabel", schema->label);
	json_begin_array(json, "display");
	json_string(json, NULL, "marker-chart");
	json_string(json, NULL, "marker-table");
	if (schema->on_timeline)
		json_string(json, NULL, "timeline-overview");
	json_end_array(json);
	json_begin_array(json, "data");
	for (const struct schema_field *field = schema->fields; field->key; field++)
		put_field(json, field);
	json_end_array(json);
	json_end_object(json);
}

void firefox_put_marker_schema(struct json *json)
{
	json_begin_array(json, "markerSchema");
	for (size_t i = 0; i < ARRAY_SIZE(schemas); i++)
		put_schema(json, &schemas[i]);
	json_end_array(json);
}

uint32_t *firefox_place_markers(const struct profile *profile, const struct sample_groups *threads)
{
	AUTO_FREE size_t *samples = xcalloc(profile->threads.count, sizeof(*samples));
	vec_for_each(group, threads)
		samples[group->items[0]->thread] = group->count;

	AUTO_FREE uint32_t *busiest = xcalloc(profile->processes.count, sizeof(*busiest));
	for (size_t i = 0; i < profile->processes.count; i++)
		busiest[i] = PROFILE_NONE;
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		uint32_t *best = &busiest[profile->threads.items[i].process];
		if (*best == PROFILE_NONE || samples[i] > samples[*best])
			*best = i;
	}

	uint32_t *places = xcalloc(profile->markers.count, sizeof(*places));
	for (size_t i = 0; i < profile->markers.count; i++) {
		const struct profile_marker *marker = &profile->markers.items[i];
		bool has_own = marker->thread != PROFILE_NONE && samples[marker->thread];
		places[i] = has_own ? marker->thread : busiest[marker->process];
	}
	return places;
}

static double milliseconds(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

static void put_compilation(struct json *json, const struct profile *profile, const struct profile_code *code)
{
	json_string(json, "type", schemas[SCHEMA_COMPILATION].name);
	json_string(json, "name", profile->functions.items[code->function].export_name);
	json_uint(json, "size", code->code->size);
}

static void put_stack(struct json *json, const struct profile *profile, const struct firefox_marker *row)
{
	const struct profile_function *functions = profile->functions.items;
	struct profile_frame site = marker_site(profile, row->marker);
	json_string(json, "function", functions[marker_frame(profile, row->marker).function].export_name);
	if (site.function != PROFILE_NONE && marker_is(row->marker, MARKER_NOT_INLINED))
		json_string(json, "caller", functions[site.function].export_name);
	if (site.line) {
		const char *file = path_base(functions[site.function].file);
		AUTO_FREE char *place = xasprintf("%s%s%u", file, *file ? ":" : "", site.line);
		json_string(json, "place", place);
	}
	json_begin_object(json, "cause");
	json_double(json, "time", milliseconds(row->marker->time_ns));
	json_int(json, "stack", row->stack_row);
	json_end_object(json);
}

static void put_marker(struct json *json, const struct profile *profile, const struct firefox_marker *row)
{
	const struct profile_marker *marker = row->marker;
	enum schema_id schema = marker->duration_ns		  ? SCHEMA_PAUSE
				: marker_is(marker, MARKER_DEOPT) ? SCHEMA_DEOPTIMIZATION
								  : SCHEMA_DECISION;
	AUTO_FREE char *reason = marker_describe(profile, marker);
	json_string(json, "type", schemas[schema].name);
	json_string(json, "reason", reason);
	if (marker_count(profile, marker) > 1)
		json_uint(json, "count", marker_count(profile, marker));
	if (marker->stack != PROFILE_NONE)
		put_stack(json, profile, row);
}

static void put_data(struct json *json, const struct profile *profile, const struct firefox_marker *row)
{
	json_begin_object(json, NULL);
	if (row->code)
		put_compilation(json, profile, row->code);
	else
		put_marker(json, profile, row);
	json_end_object(json);
}

static const char *name_of(const struct profile *profile, const struct firefox_marker *row)
{
	return row->code ? tier_name(&profile->tiers.items[row->code->tier]) : row->marker->kind;
}

static bool is_interval(const struct firefox_marker *row)
{
	return !row->code && row->marker->duration_ns;
}

static void put_end_time(struct json *json, const struct firefox_marker *row)
{
	if (is_interval(row))
		json_double(json, NULL,
			    milliseconds(row->marker->time_ns) + milliseconds(row->marker->duration_ns));
	else
		json_null(json, NULL);
}

void firefox_put_markers(struct json *json, const struct profile *profile,
			 const struct firefox_markers *markers, struct intern_table *strings)
{
	json_begin_object(json, "markers");
	json_uint(json, "length", markers->count);
	JSON_ARRAY(json, "name", row, markers,
		   json_uint(json, NULL, intern_string(strings, name_of(profile, row))));
	JSON_ARRAY(json, "startTime", row, markers,
		   json_double(json, NULL,
			       milliseconds(row->code ? row->code->appeared_ns : row->marker->time_ns)));
	JSON_ARRAY(json, "endTime", row, markers, put_end_time(json, row));
	JSON_ARRAY(json, "phase", row, markers,
		   json_uint(json, NULL, is_interval(row) ? PHASE_INTERVAL : PHASE_INSTANT));
	JSON_ARRAY(json, "category", row, markers,
		   json_uint(json, NULL,
			     row->code ? FIREFOX_FIRST_TIER_CATEGORY + row->code->tier
				       : FIREFOX_OTHER_CATEGORY));
	JSON_ARRAY(json, "data", row, markers, put_data(json, profile, row));
	json_end_object(json);
}
