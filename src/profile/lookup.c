#include "profile/lookup.h"

#include "base/text.h"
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

static char *place_of(const struct profile_function *function, bool with_column)
{
	if (*function->file && with_column)
		return xasprintf("%s:%u:%u", path_base(function->file), function->line, function->column);
	if (*function->file && function->line)
		return xasprintf("%s:%u", path_base(function->file), function->line);
	return xstrdup(path_base(*function->file ? function->file : function->module));
}

char *function_place(const struct profile_function *function)
{
	return place_of(function, function->shares_line);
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

/* FILE:LINE, or FILE:LINE:COLUMN. */
static bool is_at(const struct profile_function *function, const char *text)
{
	if (!function->line)
		return false;
	AUTO_FREE char *line = place_of(function, false), *column = place_of(function, true);
	return strcmp(line, text) == 0 || strcmp(column, text) == 0;
}

static bool is_exactly(const struct profile_function *function, const char *text)
{
	const char *after_name = text_after(text, function->name);
	if (after_name && (!*after_name || equal_but_for_spaces(after_name, function->signature) ||
			   (function->kind == NAME_KERNEL && strcmp(after_name, "_[k]") == 0)))
		return true;
	return strcmp(function->label, text) == 0 || is_at(function, text);
}

static struct error *find_among(const struct tally *tally, const struct function_list *all, const char *text,
				struct function_list *found_out)
{
	const struct profile_function *functions = tally->profile->functions.items;
	struct function_list found = { 0 };
	vec_for_each(function, all) {
		if (is_exactly(&functions[*function], text))
			vec_push(&found, *function);
	}

	AUTO_PATTERN pattern;
	pattern_init(&pattern, text);
	AUTO_VEC(const char *) names = { 0 };
	bool exact = found.count > 0;
	vec_for_each(function, all) {
		vec_push(&names, functions[*function].name);
		if (!exact && pattern_matches(&pattern, functions[*function].name))
			vec_push(&found, *function);
	}
	if (!found.count)
		return pattern_not_found(text, "sampled function", names.items, names.count);
	*found_out = found;
	return NULL;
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
	json_string(json, "name", function->name);
	json_string(json, "signature", function->signature);
	json_string(json, "file", function->file);
	json_uint(json, "line", function->line);
	json_uint(json, "column", function->column);
	json_string(json, "module", function->module);
}

void frame_write_json(const struct profile *profile, struct profile_frame frame, struct json *json)
{
	const struct profile_function *function =
		frame.function == PROFILE_NONE ? NULL : &profile->functions.items[frame.function];
	json_string(json, "function", function ? function->name : "");
	json_string(json, "file", function ? function->file : "");
	json_uint(json, "line", frame.line);
}

void cost_write_json(struct cost cost, struct json *json)
{
	json_uint(json, "self", cost.self);
	json_uint(json, "total", cost.total);
}
