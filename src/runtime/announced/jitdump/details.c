#include "runtime/announced/jitdump/details.h"

#include "base/map.h"

/* An inlined call; number 0 is the code's own function. */
struct call {
	struct function *function;
	uint32_t call_site;
};

struct inline_tree {
	struct code *code;
	VEC(struct call) calls;
	struct map sites; // By call and line.
};

static void tree_deinit(struct inline_tree *tree)
{
	vec_for_each(call, &tree->calls)
		function_drop(call->function);
	vec_free(&tree->calls);
	map_deinit(&tree->sites);
}

static uint32_t find_site(struct inline_tree *tree, uint32_t number, uint32_t line)
{
	const struct call *call = &tree->calls.items[number];
	struct map_entry *site = map_insert(&tree->sites, map_pair(number, line));
	if (!site->value)
		site->value = 1 + (uint64_t)code_add_site(tree->code, call->function, line, call->call_site);
	return (uint32_t)(site->value - 1);
}

static void add_calls(struct inline_tree *tree, const struct jitdump_details *details)
{
	vec_push(&tree->calls, (struct call){ function_hold(tree->code->function), NO_SITE });
	struct cursor inlines = details->inlines;
	struct jitdump_inline inlined;
	for (uint32_t i = 0; i < details->inline_count && jitdump_next_inline(&inlines, &inlined); i++) {
		struct call call = { function_create(inlined.name, inlined.file, inlined.line, NULL),
				     find_site(tree, inlined.caller, inlined.call_line) };
		vec_push(&tree->calls, call);
	}
}

static uint32_t site_of_line(struct inline_tree *tree, uint32_t number, const struct jitdump_line *line)
{
	const struct call *call = &tree->calls.items[number];
	if (strcmp(line->file, call->function->file) == 0)
		return find_site(tree, number, line->line);
	// A site has no file of its own, so a line from a macro or an include gets a namesake function.
	SCOPED(function) elsewhere = function_create(call->function->name, line->file, 0, NULL);
	return code_add_site(tree->code, elsewhere, line->line, call->call_site);
}

static struct code *create_code(const struct jitdump_details *details, const struct jitdump_load *load)
{
	static const enum code_kind kinds[JITDUMP_TIER_COUNT] = {
		[JITDUMP_TIER_UNKNOWN] = CODE_GENERATED,   [JITDUMP_TIER_INTERPRETER] = CODE_INTERPRETED,
		[JITDUMP_TIER_BASELINE] = CODE_BASELINE,   [JITDUMP_TIER_MIDTIER] = CODE_MIDTIER,
		[JITDUMP_TIER_OPTIMIZED] = CODE_OPTIMIZED, [JITDUMP_TIER_STUB] = CODE_STUB,
	};
	enum code_kind kind = details->tier < JITDUMP_TIER_COUNT ? kinds[details->tier] : CODE_GENERATED;
	AUTO_FREE char *bracketed = kind == CODE_STUB ? xasprintf("[stub %s]", load->name) : NULL;
	SCOPED(function) function =
		function_create(bracketed ?: load->name, details->file, details->line, NULL);
	return code_create(function, tier_make(kind, details->tier_name), load->address,
			   (uint32_t)MIN(load->size, UINT32_MAX));
}

struct code *details_make_code(const struct jitdump_details *details, const struct jitdump_load *load,
			       struct cursor lines)
{
	CLEANUP(tree_deinit) struct inline_tree tree = { create_code(details, load) };
	add_calls(&tree, details);
	struct cursor numbers = details->line_calls;
	for (struct jitdump_line line = { 0 }; jitdump_next_line(&lines, &line);) {
		uint32_t number = cursor_u32(&numbers); // 0 if nothing was inlined.
		uint64_t offset = line.address - load->address;
		if (offset < tree.code->size && number < tree.calls.count)
			code_add_span(tree.code, (uint32_t)offset, site_of_line(&tree, number, &line));
	}
	return tree.code;
}
