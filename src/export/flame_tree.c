#include "export/flame_tree.h"

#include "export/overlay.h"

struct step {
	const char *name;
	uint32_t tier;
};

/* The samples of one stack. A node is a run of these that agree down to its depth. */
struct strand {
	struct step *steps;
	uint32_t length;
	enum diff_side side;
	uint64_t value;
	double width;
};

struct strands {
	struct strand *items;
	size_t count, capacity;
};

struct flame_builder {
	const struct profile *profile;
	const struct flame_options *options;
	struct flame_tree tree;
	VEC(struct strands) strands_of_node;
};

static struct strand strand_of(struct flame_builder *builder, uint32_t thread, const struct call_path *path)
{
	const struct profile *profile = builder->profile;
	struct owner_frames owners =
		owner_frames_of(profile, thread, builder->options->owners, &builder->tree.owner_names);
	struct strand strand = { .steps = xcalloc(owners.count + path->count, sizeof(struct step)) };
	for (size_t i = 0; i < owners.count; i++)
		strand.steps[strand.length++] = (struct step){ owners.items[i], PROFILE_NONE };
	vec_for_each(step, path)
		strand.steps[strand.length++] =
			(struct step){ profile->functions.items[step->function].label,
				       profile->locations.items[step->location].tier };
	return strand;
}

static int compare_names(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a, b);
}

/* One that ends comes last, which leaves the self time of a node on its right. */
static int compare_strands(const void *left, const void *right)
{
	const struct strand *a = left, *b = right;
	for (uint32_t i = 0; i < MIN(a->length, b->length); i++) {
		int order = compare_names(a->steps[i].name, b->steps[i].name);
		if (order)
			return order;
	}
	return COMPARE(b->length, a->length);
}

static struct strands all_strands(struct flame_builder *builder)
{
	const struct diff *diff = builder->options->diff;
	struct measure measure = diff ? (struct measure){ .quantum = 1 } : measure_of(builder->profile);
	CLEANUP(map_deinit) struct map values = { 0 };
	samples_for_each(sample, &builder->profile->samples) {
		uint32_t owner = diff ? overlay_side(builder->profile, sample)
				      : owner_of(sample, builder->options->owners);
		map_insert(&values, map_pair(owner, sample->stack))->value += measure_value(&measure, sample);
	}

	AUTO_PATH path = { 0 };
	struct strands strands = { 0 };
	double whole = 0;
	map_for_each(entry, &values) {
		uint32_t owner = map_key(entry) >> 32;
		call_path_of_stack(builder->profile, (uint32_t)map_key(entry), &path);
		struct strand strand = strand_of(builder, owner, &path);
		strand.side = diff ? owner : 0;
		strand.value = entry->value;
		strand.width = (double)entry->value * (diff ? overlay_scale(diff, strand.side) : 1);
		whole += strand.width;
		vec_push(&strands, strand);
	}
	vec_for_each(strand, &strands)
		strand->width /= whole;
	vec_sort(&strands, compare_strands);
	return strands;
}

static uint32_t heaviest_tier(const struct flame_builder *builder, const struct strands *strands,
			      uint32_t step)
{
	AUTO_FREE uint64_t *values = xcalloc(builder->profile->tiers.count, sizeof(*values));
	uint32_t best = PROFILE_NONE;
	vec_for_each(strand, strands) {
		uint32_t tier = strand->steps[step].tier;
		if (tier == PROFILE_NONE)
			break;
		values[tier] += strand->value;
		if (best == PROFILE_NONE || values[tier] > values[best])
			best = tier;
	}
	return best;
}

/* @return The node's width, even if that is too little to keep it. */
static double add_node(struct flame_builder *builder, struct strands strands, uint32_t depth, double left)
{
	struct flame_node node = { .name = "all", .depth = depth, .left = left, .tier = PROFILE_NONE };
	vec_for_each(strand, &strands) {
		node.width += strand->width;
		node.values[strand->side] += strand->value;
	}
	if (node.width < builder->options->least_width)
		return node.width;
	if (depth > 0) {
		node.name = strands.items->steps[depth - 1].name;
		node.tier = heaviest_tier(builder, &strands, depth - 1);
	}
	vec_push(&builder->tree.nodes, node);
	vec_push(&builder->strands_of_node, strands);
	return node.width;
}

static void add_children(struct flame_builder *builder, size_t parent)
{
	struct strands strands = builder->strands_of_node.items[parent];
	uint32_t depth = builder->tree.nodes.items[parent].depth;
	double left = builder->tree.nodes.items[parent].left;
	const struct strand *end = strands.items + strands.count;
	for (struct strand *first = strands.items, *next = first; first < end && first->length > depth;
	     first = next) {
		while (next < end && next->length > depth &&
		       compare_names(next->steps[depth].name, first->steps[depth].name) == 0)
			next++;
		left += add_node(builder, (struct strands){ first, next - first }, depth + 1, left);
	}
}

struct flame_tree flame_tree_of(const struct profile *profile, const struct flame_options *options)
{
	struct flame_builder builder = { profile, options };
	struct strands strands = all_strands(&builder);
	add_node(&builder, strands, 0, 0);
	for (size_t node = 0; node < builder.tree.nodes.count; node++)
		add_children(&builder, node);

	vec_for_each(strand, &strands)
		free(strand->steps);
	vec_free(&strands);
	vec_free(&builder.strands_of_node);
	return builder.tree;
}

void flame_tree_deinit(struct flame_tree *tree)
{
	vec_free(&tree->nodes);
	intern_table_deinit(&tree->owner_names);
}
