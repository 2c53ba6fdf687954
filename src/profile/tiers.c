#include "profile/tiers.h"

static int compare_uses(const void *left, const void *right)
{
	const struct tier_use *a = left, *b = right;
	int by_cost = COMPARE(b->cost.self, a->cost.self) ?: COMPARE(b->cost.total, a->cost.total);
	return COMPARE(a->function, b->function) ?: by_cost ?: COMPARE(a->tier, b->tier);
}

static int compare_shares(const void *left, const void *right)
{
	const struct tier_share *a = left, *b = right;
	return COMPARE(b->self, a->self) ?: COMPARE(a->tier, b->tier);
}

static void find_uses(struct tier_usage *usage)
{
	const struct tally *tally = usage->tally;
	CLEANUP(map_deinit) struct map ids = { 0 };
	AUTO_VEC(struct counted_cost) costs = { 0 };
	vec_reserve(&costs, tally->profile->functions.count);
	AUTO_PATH path = { 0 };
	for (uint32_t stack = 0; tally_next_path(tally, &stack, &path); stack++) {
		vec_for_each(step, &path) {
			uint32_t tier = tally->profile->locations.items[step->location].tier;
			struct map_entry *id =
				map_insert(&ids, map_pair(step->function, 2 * tier + step->inlined));
			if (!id->value) {
				vec_push(&usage->uses,
					 (struct tier_use){ step->function, tier, step->inlined });
				vec_push(&costs, (struct counted_cost){ 0 });
				id->value = costs.count;
			}
			cost_add_once(&costs.items[id->value - 1], stack, tally_of_stack(tally, stack),
				      step->is_self);
		}
	}
	for (size_t i = 0; i < costs.count; i++)
		usage->uses.items[i].cost = costs.items[i].cost;
	vec_sort(&usage->uses, compare_uses);
}

static void find_shares(struct tier_usage *usage)
{
	size_t tier_count = usage->tally->profile->tiers.count;
	AUTO_FREE uint64_t *self = xcalloc(tier_count, sizeof(*self));
	vec_for_each(use, &usage->uses)
		self[use->tier] += use->cost.self;
	for (uint32_t tier = 0; tier < tier_count; tier++) {
		if (self[tier])
			vec_push(&usage->shares, (struct tier_share){ tier, self[tier] });
	}
	vec_sort(&usage->shares, compare_shares);
}

struct tier_usage *tier_usage_create(const struct tally *tally)
{
	struct tier_usage *usage = NEW(struct tier_usage);
	usage->tally = tally;
	find_uses(usage);
	find_shares(usage);
	return usage;
}

void tier_usage_destroy(struct tier_usage *usage)
{
	vec_free(&usage->uses);
	vec_free(&usage->shares);
	free(usage);
}

struct tier_uses tier_usage_find(const struct tier_usage *usage, uint32_t function)
{
	size_t first = vec_partition_point(&usage->uses, use, use->function < function);
	size_t end = vec_partition_point(&usage->uses, use, use->function <= function);
	return (struct tier_uses){ first < end ? &usage->uses.items[first] : NULL, end - first };
}

bool tier_is_compiled(const struct tally *tally, uint32_t tier)
{
	enum code_kind kind = tally->profile->tiers.items[tier].kind;
	return kind == CODE_BASELINE || kind == CODE_MIDTIER || kind == CODE_OPTIMIZED ||
	       kind == CODE_GENERATED;
}

bool tier_usage_saw_compiled(const struct tier_usage *usage, uint32_t function)
{
	struct tier_uses uses = tier_usage_find(usage, function);
	vec_for_each(use, &uses) {
		if (tier_is_compiled(usage->tally, use->tier))
			return true;
	}
	return false;
}
