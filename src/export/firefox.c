/*
 * The Firefox Profiler's "processed" format, which unlike its Gecko format has weights and inlining.
 * The profiler upgrades old versions as it loads them. In this one, each thread has tables of its own.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/json.h"
#include "export/exporter.h"
#include "export/firefox_markers.h"
#include "profile/measure.h"

enum { PROCESSED_VERSION = 49, GECKO_VERSION = 29 };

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
	int64_t name = intern_string(&tables->strings, function->export_name);
	int64_t row[] = { name, file, line_cell(function->line), managed };
	return intern(&tables->functions, row, sizeof(row), NULL);
}

static int64_t add_location(struct thread_tables *tables, int64_t prefix,
			    const struct profile_location *location)
{
	const struct profile *profile = tables->profile;
	int64_t category = FIREFOX_FIRST_TIER_CATEGORY + location->tier;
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
	     stack = profile_stack_at(tables->profile, stack).caller)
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

static const char *weight_type(const struct measure *measure)
{
	return !measure->is_amount ? "samples" : measure->is_time ? "tracing-ms" : "bytes";
}

static void put_weight(struct json *json, const struct measure *measure, const struct profile_sample *sample)
{
	if (measure->is_amount && measure->is_time)
		json_double(json, NULL, milliseconds(measure_value(measure, sample)));
	else
		json_uint(json, NULL, measure_value(measure, sample));
}

static void put_samples(struct json *json, struct thread_tables *tables, const struct measure *measure,
			const struct sample_group *samples)
{
	json_begin_object(json, "samples");
	json_uint(json, "length", samples->count);
	json_string(json, "weightType", weight_type(measure));
	JSON_ARRAY(json, "stack", sample, samples, json_int(json, NULL, add_stack(tables, (*sample)->stack)));
	JSON_ARRAY(json, "time", sample, samples, json_double(json, NULL, milliseconds((*sample)->time_ns)));
	JSON_ARRAY(json, "weight", sample, samples, put_weight(json, measure, *sample));
	json_end_object(json);
}

/* Each compilation that the thread was sampled in or under. */
static void add_compilations(const struct thread_tables *tables, struct firefox_markers *markers)
{
	const struct profile *profile = tables->profile;
	CLEANUP(map_deinit) struct map seen = { 0 };
	map_for_each(entry, &tables->row_by_stack) {
		uint32_t index = profile_stack_location(profile, (uint32_t)map_key(entry))->code;
		if (index == PROFILE_NONE || map_insert(&seen, index)->value++)
			continue;
		const struct profile_code *code = &profile->codes.items[index];
		if (code->process != PROFILE_NONE && is_managed(profile->tiers.items[code->tier].kind))
			vec_push(markers, (struct firefox_marker){ code });
	}
}

static void put_markers(struct json *json, struct thread_tables *tables, struct firefox_markers *markers)
{
	add_compilations(tables, markers);
	vec_for_each(row, markers) {
		if (row->marker && row->marker->stack != PROFILE_NONE)
			row->stack_row = add_stack(tables, row->marker->stack);
	}
	firefox_put_markers(json, tables->profile, markers, &tables->strings);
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

/* What is shown for one thread. */
struct track {
	struct sample_group samples;
	struct firefox_markers markers;
};

static void put_thread(struct json *json, const struct profile *profile, struct ids *ids,
		       const struct measure *measure, uint32_t thread, struct track *track)
{
	struct thread_tables tables = { .profile = profile };
	const struct intern_table no_rows = { 0 };
	json_begin_object(json, NULL);
	put_identity(json, profile, ids, thread);
	put_samples(json, &tables, measure, &track->samples);
	put_markers(json, &tables, &track->markers);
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

static void put_meta(struct json *json, const struct profile *profile, const struct measure *measure)
{
	json_begin_object(json, "meta");
	json_uint(json, "version", GECKO_VERSION);
	json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_string(json, "product", export_title(profile));
	json_string(json, "importedFrom", "jitsight");
	json_double(json, "interval",
		    measure->is_time && !measure->is_amount ? milliseconds(measure->quantum) : 1);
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
	firefox_put_marker_schema(json);
	json_end_object(json);
}

static void put_threads(struct json *json, const struct profile *profile, const struct measure *measure)
{
	AUTO_SAMPLE_GROUPS groups = sample_groups_of(profile, GROUP_BY_THREAD);
	AUTO_FREE uint32_t *places = firefox_place_markers(profile, &groups);
	AUTO_FREE struct track *tracks = xcalloc(profile->threads.count, sizeof(*tracks));
	vec_for_each(group, &groups)
		tracks[group->items[0]->thread].samples = *group;
	for (size_t i = 0; i < profile->markers.count; i++) {
		if (places[i] != PROFILE_NONE)
			vec_push(&tracks[places[i]].markers,
				 (struct firefox_marker){ .marker = &profile->markers.items[i] });
	}

	struct ids ids = { 0 };
	json_begin_array(json, "threads");
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (tracks[i].samples.count || tracks[i].markers.count)
			put_thread(json, profile, &ids, measure, i, &tracks[i]);
		vec_free(&tracks[i].markers);
	}
	json_end_array(json);
	map_deinit(&ids.owners_of_id);
	map_deinit(&ids.repeat_of_owner);
}

static struct error *write_firefox(const struct profile *profile, const struct export_options *options,
				   FILE *out)
{
	(void)options;
	struct measure measure = measure_of(profile);
	struct json json = { .out = out };
	json_begin_object(&json, NULL);
	put_meta(&json, profile, &measure);
	put_empty_array(&json, "libs");
	put_threads(&json, profile, &measure);
	json_end_object(&json);
	fputc('\n', out);
	return NULL;
}

const struct exporter firefox_exporter = {
	.name = "firefox",
	.suffix = ".firefox.json",
	.write = write_firefox,
};
