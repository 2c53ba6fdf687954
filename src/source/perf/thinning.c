#include "source/perf/thinning.h"

#include <stdlib.h>

#include "base/clock.h"

/* The rate is halved after so long without a rest, and doubled after a window with time for three times as
 * much. */
#define LONGEST_STREAK_NS (250 * NS_PER_MS)
#define WINDOW_NS NS_PER_S

enum { SPARE_FACTOR = 3 };

void thinning_pace(struct thinning *thinning, uint64_t now_ns, bool got_batch)
{
	uint64_t took_ns = thinning->batch_ns ? now_ns - thinning->batch_ns : 0;
	thinning->batch_ns = got_batch ? now_ns : 0;
	thinning->busy_ns += took_ns;
	thinning->streak_ns += took_ns;
	thinning->longest_ns = MAX(thinning->longest_ns, took_ns);

	// One slow batch, such as the first of a large program, is no overload.
	bool is_behind = got_batch && thinning->streak_ns - thinning->longest_ns >= LONGEST_STREAK_NS;
	if (is_behind || !got_batch)
		thinning->streak_ns = thinning->longest_ns = 0;
	if (is_behind && thinning->shift < MAX_HALVINGS)
		thinning->shift++;

	uint64_t span_ns = now_ns - thinning->window_ns;
	if (span_ns < WINDOW_NS && !is_behind)
		return;
	if (!is_behind && thinning->shift && SPARE_FACTOR * thinning->busy_ns < span_ns)
		thinning->shift--;
	thinning->window_ns = now_ns;
	thinning->busy_ns = 0;
}

/* @return How many periods the next one stands for, which is 0 for all but one of a group. */
static uint32_t pass_period(struct thinning *thinning, struct thinned_group *group, unsigned more_shift)
{
	if (!group->left) {
		group->size = group->left = 1u << MIN(thinning->shift + more_shift, MAX_HALVINGS);
		group->kept_at = (uint32_t)nrand48(thinning->random) % group->size;
	}
	return --group->left == group->kept_at ? group->size : 0;
}

/* A sample with the weight of several has a chance for each, so that the sum of the weights stays exact. */
bool thinning_pass(struct thinning *thinning, size_t cpu_index, unsigned more_shift,
		   struct sample_event *sample)
{
	vec_extend_to(&thinning->groups, cpu_index + 1);
	struct thinned_group *group = &thinning->groups.items[cpu_index];
	uint32_t periods = 1 + sample->left_out;
	uint64_t stands_for = 0;
	for (uint32_t i = 0; i < periods; i++)
		stands_for += pass_period(thinning, group, more_shift);
	if (!stands_for) {
		group->dropped += periods;
		return false;
	}
	sample->thinned = group->dropped;
	group->dropped = 0;
	sample->weight = sample->weight * stands_for / periods;
	sample->period_ns = sample->period_ns ? sample->weight : 0;
	return true;
}

void thinning_deinit(struct thinning *thinning)
{
	vec_free(&thinning->groups);
}
