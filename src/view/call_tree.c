#include "view/call_tree.h"

#include "profile/recursion.h"

enum { ROOT = 0, MAX_INDENT = 40, MAX_LINES_SHOWN = 3, MINOR_LINE_RATIO = 10 };

struct node {
	uint32_t function, parent, depth;
	uint32_t first_child, next_sibling; // Those that are shown, largest first; ROOT ends the list.
	struct cost cost;
	bool called; // Not every sample had it inlined.
	bool is_recursive, is_shown;
};

struct line_sum {
	uint32_t node, line;
	uint64_t value;
};

/* By node, and then largest first. */
struct line_sums {
	struct line_sum *items;
	size_t count, capacity;
};

struct call_tree {
	VEC(struct node) nodes;
	struct map child_ids;
	struct map at_line, called_from; // Values by node and line: its function's own, and its parent's.
	struct line_sums lines, call_lines; // The same, for the nodes that are shown.
};

static void tree_deinit(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	map_deinit(&tree->child_ids);
	map_deinit(&tree->at_line);
	map_deinit(&tree->called_from);
	vec_free(&tree->lines);
	vec_free(&tree->call_lines);
}

static uint32_t child_of(struct call_tree *tree, uint32_t parent, uint32_t function)
{
	struct map_entry *entry = map_insert(&tree->child_ids, map_pair(parent, function));
	if (!entry->value) {
		entry->value = tree->nodes.count;
		vec_push(&tree->nodes,
			 (struct node){ function, parent, tree->nodes.items[parent].depth + 1 });
	}
	return (uint32_t)entry->value;
}

/* In a recursion, the walk starts at the first root that it meets, so that it covers all the others. */
static void add_path(struct call_tree *tree, const struct call_path *path, uint64_t value, bool callers,
		     const bool *is_root)
{
	uint32_t at = ROOT;
	bool starts_at_leaf = false;
	for (size_t i = 0; i < path->count; i++) {
		const struct path_step *step = &path->items[callers ? path->count - 1 - i : i];
		if (at == ROOT && is_root && !is_root[step->function])
			continue;
		starts_at_leaf |= callers && at == ROOT && (i == 0 || step->is_self);
		at = child_of(tree, at, step->function);

		struct node *node = &tree->nodes.items[at];
		node->cost.total += value;
		node->cost.self += starts_at_leaf || (!callers && step->is_self) ? value : 0;
		node->called |= !step->inlined;
		node->is_recursive |= step->is_recursive;
		if (step->line)
			map_insert(&tree->at_line, map_pair(at, step->line))->value += value;
		if (!callers && node->parent != ROOT && step[-1].line)
			map_insert(&tree->called_from, map_pair(at, step[-1].line))->value += value;
	}
}

static int compare_smallest_first(const void *left, const void *right, void *context)
{
	const struct node *nodes = context;
	const struct node *a = &nodes[*(const uint32_t *)left], *b = &nodes[*(const uint32_t *)right];
	return COMPARE(a->cost.total, b->cost.total) ?: COMPARE(b->function, a->function);
}

static void link_shown(struct call_tree *tree, const struct measure *measure, double min_percent)
{
	struct node *nodes = tree->nodes.items;
	AUTO_VEC(uint32_t) shown = { 0 };
	for (uint32_t i = ROOT + 1; i < tree->nodes.count; i++) {
		if (measure_percent(measure, nodes[i].cost.total) >= min_percent)
			vec_push(&shown, i);
	}
	if (shown.count)
		qsort_r(shown.items, shown.count, sizeof(*shown.items), compare_smallest_first, nodes);
	vec_for_each(id, &shown) {
		nodes[*id].is_shown = true;
		nodes[*id].next_sibling = nodes[nodes[*id].parent].first_child;
		nodes[nodes[*id].parent].first_child = *id;
	}
}

static int compare_line_sums(const void *left, const void *right)
{
	const struct line_sum *a = left, *b = right;
	return COMPARE(a->node, b->node) ?: COMPARE(b->value, a->value) ?: COMPARE(a->line, b->line);
}

static struct line_sums sort_lines(const struct call_tree *tree, const struct map *values)
{
	struct line_sums sums = { 0 };
	map_for_each(entry, values) {
		struct line_sum sum = { (uint32_t)(map_key(entry) >> 32), (uint32_t)map_key(entry),
					entry->value };
		if (tree->nodes.items[sum.node].is_shown)
			vec_push(&sums, sum);
	}
	vec_sort(&sums, compare_line_sums);
	return sums;
}

static struct line_sums lines_of(const struct line_sums *all, uint32_t node)
{
	size_t first = vec_partition_point(all, sum, sum->node < node);
	size_t end = vec_partition_point(all, sum, sum->node <= node);
	return (struct line_sums){ first < end ? &all->items[first] : NULL, end - first };
}

static struct call_tree build(const struct tally *tally, const struct call_tree_options *options)
{
	AUTO_FREE bool *is_root = NULL;
	uint64_t hottest_root = tally->measure.total;
	if (options->roots) {
		is_root = xcalloc(tally->profile->functions.count, sizeof(*is_root));
		hottest_root = 0;
		vec_for_each(function, options->roots) {
			is_root[*function] = true;
			hottest_root = MAX(hottest_root, tally->functions[*function].total);
		}
	}

	struct call_tree tree = { 0 };
	vec_push(&tree.nodes, (struct node){ .function = PROFILE_NONE });
	AUTO_PATH path = { 0 };
	for (uint32_t stack = 0; tally_next_path(tally, &stack, &path); stack++) {
		if (options->folds_recursion)
			call_path_fold(&path);
		add_path(&tree, &path, tally_of_stack(tally, stack), options->callers, is_root);
		if (options->folds_recursion)
			path.count = 0;
	}
	link_shown(&tree, &(struct measure){ .total = hottest_root }, options->min_percent);
	tree.lines = sort_lines(&tree, &tree.at_line);
	tree.call_lines = sort_lines(&tree, &tree.called_from);
	return tree;
}

/* Stacks can be thousands of frames deep, so there is no recursion. @return ROOT after the last. */
static uint32_t next_in_preorder(const struct call_tree *tree, uint32_t at)
{
	const struct node *nodes = tree->nodes.items;
	if (nodes[at].first_child)
		return nodes[at].first_child;
	while (at != ROOT && !nodes[at].next_sibling)
		at = nodes[at].parent;
	return nodes[at].next_sibling;
}

static bool is_only_child(const struct call_tree *tree, uint32_t id)
{
	const struct node *nodes = tree->nodes.items;
	return nodes[nodes[id].parent].first_child == id && !nodes[id].next_sibling;
}

/* Below the first level only a fork indents, or a deep stack would leave the screen. */
static void put_branches(const struct call_tree *tree, uint32_t id, struct page *page)
{
	const struct node *nodes = tree->nodes.items;
	const char *pieces[MAX_INDENT];
	size_t count = 0;
	for (uint32_t at = id; nodes[at].parent != ROOT && count < MAX_INDENT; at = nodes[at].parent) {
		bool more = nodes[at].next_sibling != ROOT;
		if (is_only_child(tree, at) && nodes[at].depth > 2)
			continue;
		pieces[count++] = at == id ? (more ? "├─ " : "└─ ") : (more ? "│  " : "   ");
	}
	while (count)
		page_put(page, STYLE_RULE, "%s", pieces[--count]);
}

/* Every line of a busy function has a sample or two. */
static struct line_sums main_lines_of(const struct line_sums *all, uint32_t node)
{
	struct line_sums lines = lines_of(all, node);
	lines.count = vec_partition_point(&lines, sum, sum->value > lines.items->value / MINOR_LINE_RATIO);
	return lines;
}

static void put_further_lines(const struct line_sums *lines, struct page *page)
{
	for (size_t i = 1; i < MIN(lines->count, MAX_LINES_SHOWN); i++)
		page_put(page, STYLE_FAINT, ",%u", lines->items[i].line);
	if (lines->count > MAX_LINES_SHOWN)
		page_put(page, STYLE_FAINT, ",...");
}

static void put_node(const struct call_tree *tree, const struct profile *profile, uint32_t id,
		     struct page *page)
{
	const struct node *node = &tree->nodes.items[id];
	struct line_sums lines = main_lines_of(&tree->lines, id),
			 calls = main_lines_of(&tree->call_lines, id);
	struct line_sums above = main_lines_of(&tree->lines, node->parent);
	page_frame(page, profile,
		   (struct profile_frame){ node->function, lines.count ? lines.items->line : 0 });
	if (*profile->functions.items[node->function].file ||
	    !*profile->functions.items[node->function].module)
		put_further_lines(&lines, page);
	page_put(page, STYLE_SOURCE, "%s%s", node->called ? "" : "  inlined",
		 node->is_recursive ? "  recursive" : "");
	if (calls.count && (calls.count > 1 || above.count != 1 || calls.items->line != above.items->line)) {
		page_put(page, STYLE_FAINT, "  from line %u", calls.items->line);
		put_further_lines(&calls, page);
	}
	page_end_line_of(page, node->function);
}

void call_tree_report(const struct tally *tally, const struct call_tree_options *options, struct page *page)
{
	CLEANUP(tree_deinit) struct call_tree tree = build(tally, options);
	page_line(page, STYLE_TITLE, "%8s%8s  function, above its %s", "total", "self",
		  options->callers ? "callers" : "callees");
	for (uint32_t id = ROOT; (id = next_in_preorder(&tree, id)) != ROOT;) {
		const struct node *node = &tree.nodes.items[id];
		if (node->parent == ROOT && id != tree.nodes.items[ROOT].first_child)
			page_end_line(page);
		page_share(page, node->cost.total, tally->measure.total, options->callers);
		page_share(page, node->cost.self, tally->measure.total, !options->callers);
		page_put(page, STYLE_PLAIN, "  ");
		put_branches(&tree, id, page);
		put_node(&tree, tally->profile, id, page);
	}
}

static void write_lines(const char *key, struct line_sums lines, struct json *json)
{
	json_begin_array(json, key);
	vec_for_each(sum, &lines) {
		json_begin_object(json, NULL);
		json_uint(json, "line", sum->line);
		json_uint(json, "total", sum->value);
		json_end_object(json);
	}
	json_end_array(json);
}

void call_tree_report_json(const struct tally *tally, const struct call_tree_options *options,
			   struct json *json)
{
	CLEANUP(tree_deinit) struct call_tree tree = build(tally, options);
	json_begin_array(json, "tree");
	for (uint32_t id = ROOT; (id = next_in_preorder(&tree, id)) != ROOT;) {
		const struct node *node = &tree.nodes.items[id];
		json_begin_object(json, NULL);
		json_uint(json, "depth", node->depth - 1);
		function_write_json(&tally->profile->functions.items[node->function], json);
		json_bool(json, "inlined", !node->called);
		json_bool(json, "recursive", node->is_recursive);
		cost_write_json(node->cost, json);
		write_lines("lines", lines_of(&tree.lines, id), json);
		write_lines("call_lines", lines_of(&tree.call_lines, id), json);
		json_end_object(json);
	}
	json_end_array(json);
}
