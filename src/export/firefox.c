/*
 * The Firefox Profiler's "processed" format, which unlike its Gecko format has weights and inlining.
 * The profiler upgrades old versions as it loads them. In this one, each thread has tables of its own.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "export/exporter.h"
#include "export/sample_group.h"
#include "profile/measure.h"

enum { PROCESSED_VERSION = 49, GECKO_VERSION = 29, PHASE_INSTANT = 0 };

/* A category is a tier, after one for all else that the profiler insists on. */
enum { OTHER_CATEGORY, FIRST_TIER_CATEGORY };

/* A cell that is written as null. */
#define NULL_CELL INT64_MIN

/*
 * A table's rows are the keys of an intern table, each an array of int64_t with a cell for each column that
 * varies. Those columns come first.
 */
struct column {
	const char *name; // NULL after the last.
	bool varies, is_flag;
	int64_t constant;
};

static const struct column function_columns[] = {
	{ "name", .varies = true },
	{ "fileName", .varies = true },
	{ "lineNumber", .varies = true },
	{ "isJS", .varies = true, .is_flag = true },
	{ "relevantForJS", .is_flag = true },
	{ "resource", .constant = -1 },
	{ "columnNumber", .constant = NULL_CELL },
	{ 0 },
};

static const struct column frame_columns[] = {
	{ "func", .varies = true },
	{ "line", .varies = true },
	{ "category", .varies = true },
	{ "inlineDepth", .varies = true },
	{ "subcategory" },
	{ "innerWindowID" },
	{ "address", .constant = -1 },
	{ "nativeSymbol", .constant = NULL_CELL },
	{ "implementation", .constant = NULL_CELL },
	{ "column", .constant = NULL_CELL },
	{ 0 },
};

static const struct column stack_columns[] = {
	{ "prefix", .varies = true },
	{ "frame", .varies = true },
	{ "category", .varies = true },
	{ "subcategory" },
	{ 0 },
};

/* These two tables have no rows. */
static const struct column resource_columns[] = { { "lib" }, { "name" }, { "host" }, { "type" }, { 0 } };
static const struct column symbol_columns[] = {
	{ "libIndex" }, { "address" }, { "name" }, { "functionSize" }, { 0 },
};

struct thread_tables {
	const struct profile *profile;
	struct intern_table strings, functions, frames, stacks;
	struct map row_by_stack;
};

static double milliseconds(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

static int64_t line_cell(uint32_t line)
{
	return line ? (int64_t)line : NULL_CELL;
}

static bool is_managed(enum code_kind kind)
{
	return kind >= CODE_INTERPRETED && kind <= CODE_GENERATED;
}

/* Managed functions pass for JavaScript, which the profiler can set apart from native code. */
static int64_t add_function(struct thread_tables *tables, const struct profile_function *function,
			    bool managed)
{
	int64_t file = *function->file ? (int64_t)intern_string(&tables->strings, function->file) : NULL_CELL;
	int64_t name = intern_string(&tables->strings, function->label);
	int64_t row[] = { name, file, line_cell(function->line), managed };
	return intern(&tables->functions, row, sizeof(row), NULL);
}

static int64_t add_location(struct thread_tables *tables, int64_t prefix,
			    const struct profile_location *location)
{
	const struct profile *profile = tables->profile;
	int64_t category = FIRST_TIER_CATEGORY + location->tier;
	bool managed = is_managed(profile->tiers.items[location->tier].kind);
	for (uint32_t depth = 0; depth < location->frame_count; depth++) {
		const struct profile_frame *frame = &profile_location_frames(profile, location)[depth];
		int64_t function = add_function(tables, &profile->functions.items[frame->function], managed);
		int64_t frame_row[] = { function, line_cell(frame->line), category, depth };
		int64_t frame_number = intern(&tables->frames, frame_row, sizeof(frame_row), NULL);
		int64_t stack_row[] = { prefix, frame_number, category };
		prefix = intern(&tables->stacks, stack_row, sizeof(stack_row), NULL);
	}
	return prefix;
}

static int64_t add_stack(struct thread_tables *tables, uint32_t stack)
{
	AUTO_VEC(uint32_t) missing = { 0 };
	const struct map_entry *known = NULL;
	for (; stack != PROFILE_NONE && !(known = map_find(&tables->row_by_stack, stack));
	     stack = tables->profile->stacks.items[stack].caller)
		vec_push(&missing, stack);

	int64_t row = known ? (int64_t)known->value : NULL_CELL;
	while (missing.count) {
		stack = missing.items[--missing.count];
		row = add_location(tables, row, profile_stack_location(tables->profile, stack));
		map_insert(&tables->row_by_stack, stack)->value = (uint64_t)row;
	}
	return row;
}

static void put_table(struct json *json, const char *name, const struct column *columns,
		      const struct intern_table *rows)
{
	json_begin_object(json, name);
	json_uint(json, "length", rows->keys.count);
	for (size_t i = 0; columns[i].name; i++) {
		json_begin_array(json, columns[i].name);
		vec_for_each(row, &rows->keys) {
			int64_t cell =
				columns[i].varies ? ((const int64_t *)row->bytes)[i] : columns[i].constant;
			if (cell == NULL_CELL)
				json_null(json, NULL);
			else if (columns[i].is_flag)
				json_bool(json, NULL, cell);
			else
				json_int(json, NULL, cell);
		}
		json_end_array(json);
	}
	json_end_object(json);
}

static void put_samples(struct json *json, struct thread_tables *tables, const struct measure *measure,
			const struct sample_group *samples)
{
	json_begin_object(json, "samples");
	json_uint(json, "length", samples->count);
	json_string(json, "weightType", "samples");
	JSON_ARRAY(json, "stack", sample, samples, json_int(json, NULL, add_stack(tables, (*sample)->stack)));
	JSON_ARRAY(json, "time", sample, samples, json_double(json, NULL, milliseconds((*sample)->time_ns)));
	JSON_ARRAY(json, "weight", sample, samples, json_uint(json, NULL, measure_value(measure, *sample)));
	json_end_object(json);
}

static void put_marker_data(struct json *json, const struct profile *profile, const struct profile_code *code)
{
	json_begin_object(json, NULL);
	json_string(json, "type", "Compilation");
	json_string(json, "name", profile->functions.items[code->function].label);
	json_uint(json, "size", code->code->size);
	json_end_object(json);
}

/* A marker for each compilation that the thread was sampled in or under, named after its tier. */
static void put_markers(struct json *json, struct thread_tables *tables)
{
	const struct profile *profile = tables->profile;
	CLEANUP(map_deinit) struct map seen = { 0 };
	AUTO_VEC(struct profile_code) codes = { 0 };
	map_for_each(entry, &tables->row_by_stack) {
		uint32_t index = profile_stack_location(profile, (uint32_t)map_key(entry))->code;
		if (index == PROFILE_NONE || map_insert(&seen, index)->value++)
			continue;
		const struct profile_code *code = &profile->codes.items[index];
		if (code->process != PROFILE_NONE && is_managed(profile->tiers.items[code->tier].kind))
			vec_push(&codes, *code);
	}

	json_begin_object(json, "markers");
	json_uint(json, "length", codes.count);
	JSON_ARRAY(json, "name", code, &codes,
		   json_uint(json, NULL,
			     intern_string(&tables->strings, tier_name(&profile->tiers.items[code->tier]))));
	JSON_ARRAY(json, "startTime", code, &codes, json_double(json, NULL, milliseconds(code->appeared_ns)));
	JSON_ARRAY(json, "endTime", code, &codes, json_null(json, NULL));
	JSON_ARRAY(json, "phase", code, &codes, json_uint(json, NULL, PHASE_INSTANT));
	JSON_ARRAY(json, "category", code, &codes, json_uint(json, NULL, FIRST_TIER_CATEGORY + code->tier));
	JSON_ARRAY(json, "data", code, &codes, put_marker_data(json, profile, code));
	json_end_object(json);
}

static void put_empty_array(struct json *json, const char *key)
{
	json_begin_array(json, key);
	json_end_array(json);
}

/* Ids must differ, but an exec or a merged run can bring one again. Later owners of 7 become 7.1, 7.2... */
struct ids {
	struct map owners_of_id, repeat_of_owner;
};

static void put_id(struct json *json, struct ids *ids, bool is_thread, pid_t id, uint32_t owner)
{
	struct map_entry *entry = map_insert(&ids->repeat_of_owner, map_pair(is_thread, owner));
	if (!entry->value)
		entry->value = ++map_insert(&ids->owners_of_id, map_pair(is_thread, id))->value;
	AUTO_FREE char *text =
		entry->value > 1 ? xasprintf("%d.%" PRIu64, id, entry->value - 1) : xasprintf("%d", id);
	json_string(json, is_thread ? "tid" : "pid", text);
}

static void put_identity(struct json *json, const struct profile *profile, struct ids *ids, uint32_t index)
{
	const struct profile_thread *thread = &profile->threads.items[index];
	const struct profile_process *process = &profile->processes.items[thread->process];
	json_string(json, "name", thread->name);
	json_string(json, "processName", process->name);
	json_string(json, "processType", "default");
	put_id(json, ids, false, process->pid, thread->process);
	put_id(json, ids, true, thread->tid, index);
	json_bool(json, "isMainThread", thread->tid == process->pid);
	json_double(json, "processStartupTime", milliseconds(profile->runs.items[process->run].start_ns));
	json_double(json, "registerTime", milliseconds(profile->runs.items[process->run].start_ns));
	json_null(json, "processShutdownTime");
	json_null(json, "unregisterTime");
	put_empty_array(json, "pausedRanges");
}

static void put_thread(struct json *json, const struct profile *profile, struct ids *ids,
		       const struct measure *measure, const struct sample_group *samples)
{
	struct thread_tables tables = { .profile = profile };
	const struct intern_table no_rows = { 0 };
	json_begin_object(json, NULL);
	put_identity(json, profile, ids, samples->items[0]->thread);
	put_samples(json, &tables, measure, samples);
	put_markers(json, &tables);
	put_table(json, "stackTable", stack_columns, &tables.stacks);
	put_table(json, "frameTable", frame_columns, &tables.frames);
	put_table(json, "funcTable", function_columns, &tables.functions);
	put_table(json, "resourceTable", resource_columns, &no_rows);
	put_table(json, "nativeSymbols", symbol_columns, &no_rows);
	JSON_ARRAY(json, "stringArray", string, &tables.strings.keys, json_string(json, NULL, string->bytes));
	json_end_object(json);

	intern_table_deinit(&tables.strings);
	intern_table_deinit(&tables.functions);
	intern_table_deinit(&tables.frames);
	intern_table_deinit(&tables.stacks);
	map_deinit(&tables.row_by_stack);
}

static void put_category(struct json *json, const char *name, enum code_kind kind)
{
	// Of the few that the profiler has, the nearest to the viewer's.
	static const char *const colours[CODE_KIND_COUNT] = {
		[CODE_UNKNOWN] = "grey",       [CODE_NATIVE] = "red",	   [CODE_KERNEL] = "orange",
		[CODE_INTERPRETED] = "yellow", [CODE_BASELINE] = "blue",   [CODE_MIDTIER] = "lightblue",
		[CODE_OPTIMIZED] = "green",    [CODE_GENERATED] = "green", [CODE_STUB] = "purple",
		[CODE_UNNAMED] = "brown",
	};
	json_begin_object(json, NULL);
	json_string(json, "name", name);
	json_string(json, "color", colours[kind]);
	json_begin_array(json, "subcategories");
	json_string(json, NULL, "Other");
	json_end_array(json);
	json_end_object(json);
}

static void put_marker_field(struct json *json, const char *key, const char *label, const char *format)
{
	json_begin_object(json, NULL);
	json_string(json, "key", key);
	json_string(json, "label", label);
	json_string(json, "format", format);
	json_bool(json, "searchable", true);
	json_end_object(json);
}

static void put_marker_schema(struct json *json)
{
	json_begin_array(json, "markerSchema");
	json_begin_object(json, NULL);
	json_string(json, "name", "Compilation");
	json_string(json, "tableLabel", "{marker.data.name}");
	json_begin_array(json, "display");
	json_string(json, NULL, "marker-chart");
	json_string(json, NULL, "marker-table");
	json_end_array(json);
	json_begin_array(json, "data");
	put_marker_field(json, "name", "Function", "string");
	put_marker_field(json, "size", "Size", "bytes");
	json_end_array(json);
	json_end_object(json);
	json_end_array(json);
}

static void put_meta(struct json *json, const struct profile *profile, const struct measure *measure)
{
	json_begin_object(json, "meta");
	json_uint(json, "version", GECKO_VERSION);
	json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_string(json, "product", export_title(profile));
	json_string(json, "importedFrom", "jitsight");
	json_double(json, "interval", measure->is_time ? milliseconds(measure->quantum) : 1);
	json_double(json, "startTime",
		    profile->runs.count ? milliseconds(profile->runs.items[0].wall_ns) : 0);
	json_uint(json, "processType", 0);
	json_uint(json, "stackwalk", 1);
	// These keep the profiler from asking Mozilla's servers for symbols and sources.
	json_bool(json, "symbolicated", true);
	json_bool(json, "symbolicationNotSupported", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);

	json_begin_array(json, "categories");
	put_category(json, "Other", CODE_UNKNOWN);
	vec_for_each(tier, &profile->tiers)
		put_category(json, tier_name(tier), tier->kind);
	json_end_array(json);
	put_marker_schema(json);
	json_end_object(json);
}

static struct error *write_firefox(const struct profile *profile, const struct export_options *options,
				   FILE *out)
{
	(void)options;
	AUTO_SAMPLE_GROUPS threads = sample_groups_of(profile, GROUP_BY_THREAD);
	struct measure measure = measure_of(profile);
	struct json json = { .out = out };
	json_begin_object(&json, NULL);
	put_meta(&json, profile, &measure);
	put_empty_array(&json, "libs");
	struct ids ids = { 0 };
	JSON_ARRAY(&json, "threads", samples, &threads, put_thread(&json, profile, &ids, &measure, samples));
	map_deinit(&ids.owners_of_id);
	map_deinit(&ids.repeat_of_owner);
	json_end_object(&json);
	fputc('\n', out);
	return NULL;
}

const struct exporter firefox_exporter = {
	.name = "firefox",
	.suffix = ".firefox.json",
	.write = write_firefox,
};
