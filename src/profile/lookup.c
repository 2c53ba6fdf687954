#include "profile/lookup.h"

#include <stdio.h>

#include "base/text.h"
#include "profile/namesakes.h"
#include "profile/origin.h"
#include "profile/pattern.h"

struct ordering {
	const struct tally *tally;
	enum function_order order;
};

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct cost *costs = ordering->tally->functions;
	const struct profile_function *functions = ordering->tally->profile->functions.items;

	int by_self = COMPARE(costs[b].self, costs[a].self),
	    by_total = COMPARE(costs[b].total, costs[a].total);
	int by_cost = ordering->order == ORDER_BY_SELF ? by_self ?: by_total : by_total ?: by_self;
	return by_cost ?: strcmp(functions[a].name, functions[b].name) ?: COMPARE(a, b);
}

struct function_list functions_sampled(const struct tally *tally, enum function_order order)
{
	struct function_list list = { 0 };
	for (uint32_t i = 0; i < tally->profile->functions.count; i++) {
		if (tally->functions[i].total)
			vec_push(&list, i);
	}
	if (list.count)
		qsort_r(list.items, list.count, sizeof(*list.items), compare_functions,
			&(struct ordering){ tally, order });
	return list;
}

char *function_place(const struct profile_function *function)
{
	uint32_t line = function_shown_line(function);
	if (*function->file && function->shares_line && !function->is_one_line)
		return xasprintf("%s:%u:%u", function->short_path, line, function->column);
	if (*function->file && line)
		return xasprintf("%s:%u", function->short_path, line);
	return line && function->is_one_line && !*function->module ? xasprintf("line %u", line)
								   : xstrdup(function->short_path);
}

static bool equal_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (!*a || *a != *b)
			return *a == *b;
	}
}

/* Whether @p text is the end of the function's file, from the start of a component, and then @p suffix. */
static bool is_file_with(const struct profile_function *function, const char *text, const char *suffix)
{
	if (!text_ends_with(text, suffix))
		return false;
	text = text_after(text, "./") ?: text;
	size_t size = strlen(text) - strlen(suffix), file_size = strlen(function->file);
	if (!size || size > file_size)
		return false;
	const char *tail = function->file + file_size - size;
	return memcmp(tail, text, size) == 0 && (tail == function->file || tail[-1] == '/');
}

static bool is_at_line(const struct profile_function *function, uint32_t line, const char *text)
{
	char suffix[32];
	snprintf(suffix, sizeof(suffix), ":%u", line);
	return line && is_file_with(function, text, suffix);
}

/* FILE:LINE, or FILE:LINE:COLUMN. */
static bool is_at(const struct profile_function *function, const char *text)
{
	char suffix[32];
	snprintf(suffix, sizeof(suffix), ":%u:%u", function->line, function->column);
	return is_at_line(function, function_shown_line(function), text) ||
	       (function->line && is_file_with(function, text, suffix));
}

static bool is_exactly(const struct profile_function *function, const char *text)
{
	const char *after_name = text_after(text, function->name);
	if (after_name && (!*after_name || equal_but_for_spaces(after_name, function->signature) ||
			   (function->kind == NAME_KERNEL && strcmp(after_name, "_[k]") == 0)))
		return true;
	return strcmp(function->label, text) == 0 || strcmp(function->export_name, text) == 0 ||
	       is_at(function, text);
}

/* These give a flag for each function, for the caller to free. */
static bool *mark_exact(const struct profile *profile, const char *text)
{
	bool *flags = xcalloc(profile->functions.count, sizeof(*flags));
	for (size_t i = 0; i < profile->functions.count; i++)
		flags[i] = is_exactly(&profile->functions.items[i], text);
	return flags;
}

/* Trees and findings print lines that are inside a function. */
static bool *mark_by_inner_line(const struct profile *profile, const char *text)
{
	bool *flags = xcalloc(profile->functions.count, sizeof(*flags));
	vec_for_each(frame, &profile->frames) {
		const struct profile_function *function = &profile->functions.items[frame->function];
		flags[frame->function] |=
			function->kind == NAME_FUNCTION && is_at_line(function, frame->line, text);
	}
	return flags;
}

static bool *mark_by_pattern(const struct profile *profile, const char *text)
{
	return functions_matching_text(profile, text, MATCH_NAMES_FIRST);
}

static struct error *find_among(const struct tally *tally, const struct function_list *all, const char *text,
				struct function_list *found_out)
{
	static bool *(*const ways[])(const struct profile *, const char *) = { mark_exact, mark_by_inner_line,
									       mark_by_pattern };

	struct function_list found = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(ways) && !found.count; i++) {
		AUTO_FREE bool *flags = ways[i](tally->profile, text);
		vec_for_each(function, all) {
			if (flags[*function])
				vec_push(&found, *function);
		}
	}
	if (found.count) {
		*found_out = found;
		return NULL;
	}
	AUTO_VEC(const char *) names = { 0 };
	vec_for_each(function, all)
		vec_push(&names, tally->profile->functions.items[*function].name);
	return pattern_not_found(text, "sampled function", names.items, names.count);
}

struct error *functions_find(const struct tally *tally, const char *text, struct function_list *found_out)
{
	AUTO_FUNCTION_LIST all = functions_sampled(tally, ORDER_BY_SELF);
	return find_among(tally, &all, text, found_out);
}

bool functions_find_marked(const struct tally *tally, const char *text, struct function_list *found_out)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	AUTO_FUNCTION_LIST all = { 0 };
	vec_for_each(sum, &tally->markers) {
		const uint32_t named[] = { marker_site(tally->profile, sum->first).function,
					   marker_frame(tally->profile, sum->first).function };
		for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
			if (named[i] != PROFILE_NONE && !map_insert(&seen, named[i])->value++)
				vec_push(&all, named[i]);
		}
	}
	SCOPED(error) none = find_among(tally, &all, text, found_out);
	return !none;
}

void function_write_json(const struct profile_function *function, struct json *json)
{
	json_string(json, "name", function_script_name(function));
	json_string(json, "signature", function->signature);
	json_string(json, "file", function->file);
	json_uint(json, "line", function_shown_line(function));
	json_uint(json, "column", function->column);
	json_string(json, "module", function->module);
	json_string(json, "origin", origin_name(function->origin));
}

void frame_write_json(const struct profile *profile, struct profile_frame frame, struct json *json)
{
	const struct profile_function *function =
		frame.function == PROFILE_NONE ? NULL : &profile->functions.items[frame.function];
	json_string(json, "function", function ? function_script_name(function) : "");
	json_string(json, "file", function ? function->file : "");
	json_uint(json, "line", frame.line);
}

void cost_write_json(struct cost cost, struct json *json)
{
	json_uint(json, "self", cost.self);
	json_uint(json, "total", cost.total);
}
