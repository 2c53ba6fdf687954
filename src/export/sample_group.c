#include "export/sample_group.h"

struct order {
	const struct profile *profile;
	enum grouping grouping;
};

static int compare_groups(const struct order *order, const struct profile_sample *a,
			  const struct profile_sample *b)
{
	const struct profile_thread *threads = order->profile->threads.items;
	int by_thread = COMPARE(threads[a->thread].process, threads[b->thread].process)
				?: COMPARE(a->thread, b->thread);
	if (by_thread || order->grouping == GROUP_BY_THREAD)
		return by_thread;
	return COMPARE(a->labels, b->labels) ?: COMPARE(a->stack, b->stack);
}

static int compare_samples(const void *left, const void *right, void *order)
{
	const struct profile_sample *const *a = left, *const *b = right;
	return compare_groups(order, *a, *b) ?: COMPARE(*a, *b);
}

struct sample_groups sample_groups_of(const struct profile *profile, enum grouping grouping)
{
	size_t count = profile->samples.count;
	const struct profile_sample **samples = xcalloc(count, sizeof(*samples));
	struct profile_sample *unpacked = xcalloc(count, sizeof(*unpacked));
	struct profile_sample *next = unpacked;
	samples_for_each(sample, &profile->samples) {
		samples[next - unpacked] = next;
		*next++ = *sample;
	}
	struct order order = { profile, grouping };
	qsort_r(samples, count, sizeof(*samples), compare_samples, &order);

	struct sample_groups groups = { .unpacked = unpacked, .storage = samples };
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || compare_groups(&order, samples[i - 1], samples[i]) != 0)
			vec_push(&groups, (struct sample_group){ .items = &samples[i] });
		vec_last(&groups)->count++;
	}
	return groups;
}

void sample_groups_deinit(struct sample_groups *groups)
{
	vec_free(groups);
	free(groups->unpacked);
	free(groups->storage);
}
