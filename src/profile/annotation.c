#include "profile/annotation.h"

struct collector {
	struct annotation *annotation;
	struct map version_ids, line_ids, calls; // The last is by line id and callee.
	VEC(struct counted_cost) version_costs, own_costs, line_costs;
};

static void collector_deinit(struct collector *collector)
{
	map_deinit(&collector->version_ids);
	map_deinit(&collector->line_ids);
	map_deinit(&collector->calls);
	vec_free(&collector->version_costs);
	vec_free(&collector->own_costs);
	vec_free(&collector->line_costs);
}

static size_t version_of(struct collector *collector, const struct profile_location *location)
{
	struct annotation *annotation = collector->annotation;
	const struct profile *profile = annotation->tally->profile;
	uint32_t code = tally_code_of(annotation->tally, location);
	struct map_entry *id = map_insert(&collector->version_ids, map_pair(code, location->tier));
	if (!id->value) {
		bool inlined = profile_location_frames(profile, location)->function != annotation->function;
		vec_push(&annotation->versions, (struct annotation_version){ code, location->tier, inlined });
		id->value = annotation->versions.count;
		vec_extend_to(&collector->version_costs, id->value);
		vec_extend_to(&collector->own_costs, id->value);
	}
	return id->value - 1;
}

static uint32_t line_of(struct collector *collector, uint32_t line)
{
	struct map_entry *id = map_insert(&collector->line_ids, line);
	if (!id->value) {
		vec_push(&collector->annotation->lines,
			 (struct annotation_line){ line, .callee = PROFILE_NONE });
		id->value = collector->annotation->lines.count;
		vec_extend_to(&collector->line_costs, id->value);
	}
	return (uint32_t)id->value - 1;
}

static bool is_in_kernel(const struct profile *profile, const struct path_step *step)
{
	return profile->tiers.items[profile->locations.items[step->location].tier].kind == CODE_KERNEL;
}

static void count_line(struct collector *collector, uint32_t stack, const struct path_step *step,
		       bool is_leaf)
{
	uint64_t value = tally_of_stack(collector->annotation->tally, stack);
	uint32_t id = line_of(collector, step->line);
	cost_add_once(&collector->line_costs.items[id], stack, value, step->is_self);
	// An interrupt or a fault is not something that the line calls.
	const struct profile *profile = collector->annotation->tally->profile;
	if (is_leaf || is_in_kernel(profile, step + 1))
		return;

	struct annotation_line *line = &collector->annotation->lines.items[id];
	uint64_t sum = map_insert(&collector->calls, map_pair(id, step[1].function))->value += value;
	if (sum > line->callee_value) {
		line->callee = step[1].function;
		line->callee_value = sum;
	}
}

static void count_path(struct collector *collector, uint32_t stack, const struct call_path *path)
{
	const struct tally *tally = collector->annotation->tally;
	const struct profile_location *self = stack_self_location(tally->profile, stack);
	size_t self_end = path->count;
	while (!path->items[self_end - 1].is_self)
		self_end--;
	uint64_t value = tally_of_stack(tally, stack);
	for (size_t i = 0; i < path->count; i++) {
		const struct path_step *step = &path->items[i];
		if (step->function != collector->annotation->function)
			continue;
		bool is_leaf = i == path->count - 1;
		size_t version = version_of(collector, &tally->profile->locations.items[step->location]);
		cost_add_once(&collector->version_costs.items[version], stack, value, step->is_self);
		if (i < self_end && i + self->frame_count >= self_end)
			cost_add_once(&collector->own_costs.items[version], stack, value, false);
		if (step->line)
			count_line(collector, stack, step, is_leaf);
	}
}

static void add_marker(struct collector *collector, const struct marker_sum *sum)
{
	struct annotation *annotation = collector->annotation;
	const struct profile *profile = annotation->tally->profile;
	struct profile_frame site = marker_site(profile, sum->first);
	bool is_here = site.function == annotation->function;
	if (!is_here && marker_frame(profile, sum->first).function != annotation->function)
		return;
	uint32_t line = is_here && !marker_is(sum->first, MARKER_NOT_COMPILED) ? site.line : 0;
	vec_push(&annotation->markers, (struct annotation_marker){ line, sum });
	if (line)
		line_of(collector, line);
}

static int compare_markers(const void *left, const void *right)
{
	const struct annotation_marker *a = left, *b = right;
	return COMPARE(a->line, b->line) ?: COMPARE(a->sum, b->sum);
}

static int compare_versions(const void *left, const void *right)
{
	const struct annotation_version *a = left, *b = right;
	return COMPARE(b->own, a->own) ?: COMPARE(b->cost.total, a->cost.total) ?: COMPARE(a->code, b->code);
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(((const struct annotation_line *)a)->line, ((const struct annotation_line *)b)->line);
}

struct annotation *annotation_create(const struct tally *tally, uint32_t function)
{
	struct annotation *annotation = NEW(struct annotation);
	annotation->tally = tally;
	annotation->function = function;

	CLEANUP(collector_deinit) struct collector collector = { annotation };
	AUTO_PATH path = { 0 };
	for (uint32_t stack = 0; tally_next_path(tally, &stack, &path); stack++)
		count_path(&collector, stack, &path);
	vec_for_each(sum, &tally->markers)
		add_marker(&collector, sum);

	for (size_t i = 0; i < collector.version_costs.count; i++) {
		annotation->versions.items[i].cost = collector.version_costs.items[i].cost;
		annotation->versions.items[i].own = collector.own_costs.items[i].cost.total;
	}
	for (size_t i = 0; i < collector.line_costs.count; i++)
		annotation->lines.items[i].cost = collector.line_costs.items[i].cost;
	vec_sort(&annotation->versions, compare_versions);
	vec_sort(&annotation->lines, compare_lines);
	vec_sort(&annotation->markers, compare_markers);
	return annotation;
}

void annotation_destroy(struct annotation *annotation)
{
	vec_free(&annotation->versions);
	vec_free(&annotation->lines);
	vec_free(&annotation->markers);
	free(annotation);
}

size_t annotation_markers_from(const struct annotation *annotation, uint32_t line)
{
	return vec_partition_point(&annotation->markers, marker, marker->line < line);
}

bool annotation_covers(const struct annotation *annotation, const struct profile_code *code, uint32_t site)
{
	if (code->function == annotation->function)
		return true;
	const struct profile_function *wanted =
		&annotation->tally->profile->functions.items[annotation->function];
	for (; site != NO_SITE; site = code->code->sites.items[site].caller) {
		const struct function *function = code->code->sites.items[site].function;
		if (function->line == wanted->line && function->column == wanted->column &&
		    strcmp(function->name, wanted->name) == 0 &&
		    strcmp(function->signature, wanted->signature) == 0 &&
		    strcmp(function->file, wanted->file) == 0)
			return true;
	}
	return false;
}

const char *annotation_why_no_code(const struct annotation *annotation,
				   const struct annotation_version *version)
{
	switch (annotation->tally->profile->tiers.items[version->tier].kind) {
	case CODE_INTERPRETED:
		return "it was interpreted, so it has no machine code of its own";
	case CODE_KERNEL:
		return "recordings hold no kernel code";
	case CODE_NATIVE:
		return "no symbol says where this code begins and ends; install the file's debug symbols";
	case CODE_UNKNOWN:
		return "this is a mark in the stacks, and stands for no one piece of code";
	default:
		return "the runtime named this frame, but its code was not recorded";
	}
}
