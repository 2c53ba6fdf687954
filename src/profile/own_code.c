#include "profile/own_code.h"

static void add_up_samples(struct own_code *own)
{
	const struct profile *profile = own->tally->profile;
	samples_for_each(sample, &profile->samples) {
		uint64_t value = measure_value(&own->tally->measure, sample);
		if (sample->is_idle)
			own->idle += value;
		else if (own->is_wall_time && profile_sample_waits(profile, sample))
			own->waiting += value;
		else
			own->activities[sample->activity] += value;
	}
}

struct own_sum {
	struct counted_cost counted;
	uint64_t inlined;
};

static void add_path(const struct profile *profile, const struct call_path *path, uint32_t stack,
		     uint64_t value, struct own_sum *sums)
{
	bool seen_managed = false, seen_application = false, below_mark = false;
	for (size_t i = path->count; i-- > 0;) {
		const struct profile_function *function = &profile->functions.items[path->items[i].function];
		bool is_application = function->origin == ORIGIN_APPLICATION;
		if (function_is_managed(function)) {
			struct own_sum *sum = &sums[path->items[i].function];
			bool is_self = is_application ? !seen_application : !seen_managed;
			cost_add_once(&sum->counted, stack, value, is_self);
			sum->inlined += is_self && below_mark ? value : 0;
			seen_managed = true;
			seen_application |= is_application;
		}
		below_mark = function->kind == NAME_INLINED;
	}
}

static int compare_by_total(const void *left, const void *right)
{
	const struct own_function *a = left, *b = right;
	return COMPARE(b->cost.total, a->cost.total) ?: COMPARE(b->cost.self, a->cost.self) ?: COMPARE(a->function, b->function);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct own_function *a = left, *b = right;
	return COMPARE(b->cost.self, a->cost.self) ?: compare_by_total(a, b);
}

struct own_code *own_code_create(const struct tally *tally, enum function_order order)
{
	const struct profile *profile = tally->profile;
	struct own_code *own = NEW(struct own_code);
	own->tally = tally;
	own->is_wall_time = tally->measure.kind == STREAM_WALL;
	add_up_samples(own);
	AUTO_PACKED active =
		own->idle ? measure_by_stack(&tally->measure, profile, false) : (struct packed_table){ 0 };
	AUTO_FREE struct own_sum *sums = xcalloc(profile->functions.count, sizeof(*sums));
	AUTO_PATH path = { 0 };
	for (uint32_t stack = 0; tally_next_path(tally, &stack, &path); stack++)
		add_path(profile, &path, stack, packed_get(own->idle ? &active : &tally->stacks, stack, 0),
			 sums);

	for (uint32_t i = 0; i < profile->functions.count; i++) {
		struct own_functions *list = profile->functions.items[i].origin == ORIGIN_APPLICATION
						     ? &own->application
						     : &own->libraries;
		if (sums[i].counted.cost.total)
			vec_push(list, (struct own_function){ i, sums[i].counted.cost, sums[i].inlined });
	}
	vec_sort(&own->application, order == ORDER_BY_SELF ? compare_by_self : compare_by_total);
	vec_sort(&own->libraries, order == ORDER_BY_SELF ? compare_by_self : compare_by_total);
	return own;
}

void own_code_destroy(struct own_code *own)
{
	vec_free(&own->application);
	vec_free(&own->libraries);
	free(own);
}
