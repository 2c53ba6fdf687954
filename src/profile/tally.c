#include "profile/tally.h"

#include "base/hash.h"

static uint32_t *find_equal_codes(const struct profile *profile)
{
	uint32_t *first = xcalloc(profile->codes.count, sizeof(*first));
	CLEANUP(map_deinit) struct map seen = { 0 };
	for (uint32_t i = 0; i < profile->codes.count; i++) {
		const struct profile_code *entry = &profile->codes.items[i];
		const struct code *code = entry->code;
		uint64_t key[] = { entry->function, entry->tier, code->start, code->size, code->compiled_ns };
		uint64_t seed = code->bytes ? hash_bytes(code->bytes, code->size, 0) : 0;
		struct map_entry *slot = map_insert(&seen, hash_bytes(key, sizeof(key), seed) >> 1);
		if (!slot->value)
			slot->value = i + 1;
		first[i] = (uint32_t)slot->value - 1;
	}
	return first;
}

static struct cost *finish_costs(const struct counted_cost *counted, size_t count)
{
	struct cost *costs = xcalloc(count, sizeof(*costs));
	for (size_t i = 0; i < count; i++)
		costs[i] = counted[i].cost;
	return costs;
}

static void add_up_stacks(struct tally *tally)
{
	const struct profile *profile = tally->profile;
	uint64_t *totals = tally->stack_totals = xcalloc(profile->stacks.count, sizeof(*totals));
	for (uint32_t i = (uint32_t)profile->stacks.count; i-- > 0;) {
		uint32_t caller = profile_stack_at(profile, i).caller;
		totals[i] += tally_of_stack(tally, i);
		if (caller != PROFILE_NONE)
			totals[caller] += totals[i];
	}
}

bool tally_next_path(const struct tally *tally, uint32_t *stack, struct call_path *path)
{
	while (*stack < tally->profile->stacks.count && !tally_of_stack(tally, *stack))
		++*stack;
	if (*stack >= tally->profile->stacks.count)
		return false;
	call_path_move_to(tally->profile, *stack, path);
	return true;
}

static void add_up_frames(struct tally *tally)
{
	const struct profile *profile = tally->profile;
	AUTO_FREE struct counted_cost *functions = xcalloc(profile->functions.count, sizeof(*functions));
	AUTO_FREE struct counted_cost *locations = xcalloc(profile->locations.count, sizeof(*locations));
	AUTO_FREE struct counted_cost *codes = xcalloc(profile->codes.count, sizeof(*codes));
	AUTO_PATH path = { 0 };

	for (uint32_t stack = 0; tally_next_path(tally, &stack, &path); stack++) {
		uint64_t value = tally_of_stack(tally, stack);
		vec_for_each(step, &path) {
			uint32_t code = tally_code_of(tally, &profile->locations.items[step->location]);
			cost_add_once(&functions[step->function], stack, value, step->is_self);
			cost_add_once(&locations[step->location], stack, value, step->is_self);
			if (code != PROFILE_NONE)
				cost_add_once(&codes[code], stack, value, step->is_self);
		}
	}
	tally->functions = finish_costs(functions, profile->functions.count);
	tally->locations = finish_costs(locations, profile->locations.count);
	tally->codes = finish_costs(codes, profile->codes.count);
}

static uint32_t *empty_links(size_t count)
{
	uint32_t *links = xcalloc(count, sizeof(*links));
	for (size_t i = 0; i < count; i++)
		links[i] = PROFILE_NONE;
	return links;
}

static void link_callees(struct tally *tally)
{
	const struct profile *profile = tally->profile;
	tally->first_callee_of_location = empty_links(profile->locations.count);
	tally->next_callee = empty_links(profile->stacks.count);
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		uint32_t caller = profile_stack_at(profile, i).caller;
		if (caller != PROFILE_NONE && tally->stack_totals[i]) {
			uint32_t *first =
				&tally->first_callee_of_location[profile_stack_at(profile, caller).location];
			tally->next_callee[i] = *first;
			*first = i;
		}
	}
}

static void link_locations(struct tally *tally)
{
	const struct profile *profile = tally->profile;
	tally->first_location_of_code = empty_links(profile->codes.count);
	tally->next_location = empty_links(profile->locations.count);
	for (uint32_t i = 0; i < profile->locations.count; i++) {
		uint32_t code = tally_code_of(tally, &profile->locations.items[i]);
		if (code != PROFILE_NONE && tally->locations[i].total) {
			tally->next_location[i] = tally->first_location_of_code[code];
			tally->first_location_of_code[code] = i;
		}
	}
}

struct tally *tally_create(const struct profile *profile)
{
	struct tally *tally = NEW(struct tally);
	tally->profile = profile;
	tally->measure = measure_of(profile);
	tally->first_equal_code = find_equal_codes(profile);
	tally->markers = markers_by_cause(profile);
	tally->stacks = measure_by_stack(&tally->measure, profile, true);
	add_up_frames(tally);
	if (profile->only_sums)
		return tally;
	add_up_stacks(tally);
	link_locations(tally);
	link_callees(tally);
	return tally;
}

void tally_destroy(struct tally *tally)
{
	packed_deinit(&tally->stacks);
	free(tally->stack_totals);
	free(tally->functions);
	free(tally->locations);
	free(tally->codes);
	vec_free(&tally->markers);
	free(tally->first_equal_code);
	free(tally->first_location_of_code);
	free(tally->next_location);
	free(tally->first_callee_of_location);
	free(tally->next_callee);
	free(tally);
}
