#include "profile/diff.h"

#include <math.h>

static const double FALSE_ALARM_RATE = 0.01;

/* No two runs are quite alike, and with enough samples the test would find that. */
static const double LEAST_RATIO = 1.1;

/* What one function gains in share, others lose. The one that moved with the total is the likelier cause. */
static const double CAUSE_BONUS = 1.25;
static const double LEAST_FALL_OF_TOTAL = 0.9;

static double weight_of(const struct diff *diff, enum diff_side side, uint64_t value)
{
	return (double)value * (double)diff->tally[side]->measure.quantum;
}

static double total_weight(const struct diff *diff, enum diff_side side)
{
	return weight_of(diff, side, diff->tally[side]->measure.total);
}

static bool differs_enough(double a, double b)
{
	return MAX(a, b) >= LEAST_RATIO * MIN(a, b);
}

struct diff_change diff_judge(const struct diff *diff, uint64_t before, uint64_t after)
{
	const struct tally *tally_a = diff->tally[DIFF_BEFORE], *tally_b = diff->tally[DIFF_AFTER];
	double n_a = tally_a->measure.effective_samples, n_b = tally_b->measure.effective_samples;
	double a = (double)before / (double)tally_a->measure.total;
	double b = (double)after / (double)tally_b->measure.total;
	double variance;
	bool large;

	if (diff->options.absolute) {
		// Two Poisson counts, each with its own exposure.
		double scale = total_weight(diff, DIFF_AFTER) / total_weight(diff, DIFF_BEFORE);
		n_b /= scale;
		b *= scale;
		variance = (a * n_a + b * n_b) / (n_a * n_b);
		large = differs_enough(a, b);
	} else {
		// Two proportions. Their odds, unlike the shares, double with the function's time.
		double pooled = (a * n_a + b * n_b) / (n_a + n_b);
		variance = pooled * (1 - pooled) * (1 / n_a + 1 / n_b);
		large = differs_enough(a * (1 - b), b * (1 - a));
	}

	// Counts are whole, so half a sample on each side is no difference at all.
	double beyond_rounding = MAX(fabs(b - a) - (1 / n_a + 1 / n_b) / 2, 0);
	double z = variance > 0 ? copysign(beyond_rounding / sqrt(variance), b - a) : 0;
	return (struct diff_change){ 100 * (b - a), z, large && fabs(z) > diff->critical_z };
}

/* The two-sided threshold for the largest of so many tests (Bonferroni). */
static double critical_z(size_t tests)
{
	double low = 0, high = 10;
	while (high - low > 1e-3) {
		double middle = (low + high) / 2;
		if (erfc(middle / M_SQRT2) * (double)tests > FALSE_ALARM_RATE)
			low = middle;
		else
			high = middle;
	}
	return high;
}

/* The functions of one row. */
struct members {
	const struct profile_function *first[DIFF_SIDES];
	size_t count[DIFF_SIDES];
};

/* One that stands for all of them, and if there is a choice, one that is told from its namesakes. */
static const struct profile_function *representative(const struct members *members)
{
	const struct profile_function *before = members->first[DIFF_BEFORE],
				      *after = members->first[DIFF_AFTER];
	if (!before || !after)
		return before ?: after;
	if (members->count[DIFF_BEFORE] != members->count[DIFF_AFTER])
		return members->count[DIFF_BEFORE] < members->count[DIFF_AFTER] ? before : after;
	return before->label == before->name && after->label != after->name ? after : before;
}

static void pair_functions(struct diff *diff)
{
	CLEANUP(pairing_deinit)
	struct pairing pairing =
		pairing_of(diff->tally[DIFF_BEFORE]->profile, diff->tally[DIFF_AFTER]->profile);
	CLEANUP(map_deinit) struct map row_of_key = { 0 };
	size_t most_rows = diff->tally[DIFF_BEFORE]->profile->functions.count +
			   diff->tally[DIFF_AFTER]->profile->functions.count;
	AUTO_FREE struct members *members = xcalloc(most_rows, sizeof(*members));
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct profile *profile = diff->tally[side]->profile;
		uint32_t *rows = diff->row_of_function[side] =
			xcalloc(profile->functions.count, sizeof(*rows));
		for (uint32_t i = 0; i < profile->functions.count; i++) {
			rows[i] = PROFILE_NONE;
			if (!diff->tally[side]->functions[i].total)
				continue;
			struct map_entry *entry = map_insert(&row_of_key, pairing.keys[side][i]);
			if (!entry->value) {
				vec_push(&diff->rows, (struct diff_row){ 0 });
				entry->value = diff->rows.count;
			}
			rows[i] = (uint32_t)entry->value - 1;
			if (!members[rows[i]].count[side]++)
				members[rows[i]].first[side] = &profile->functions.items[i];
		}
	}
	for (size_t i = 0; i < diff->rows.count; i++)
		diff->rows.items[i].function = representative(&members[i]);
}

/* A row may stand for several functions of one stack, so their totals cannot just be added. */
static void add_costs(struct diff *diff, enum diff_side side)
{
	const struct tally *tally = diff->tally[side];
	AUTO_FREE struct counted_cost *counted = xcalloc(diff->rows.count, sizeof(*counted));
	AUTO_PATH path = { 0 };
	for (uint32_t stack = 0; tally_next_path(tally, &stack, &path); stack++) {
		vec_for_each(step, &path)
			cost_add_once(&counted[diff->row_of_function[side][step->function]], stack,
				      tally_of_stack(tally, stack), step->is_self);
	}
	for (size_t i = 0; i < diff->rows.count; i++)
		diff->rows.items[i].cost[side] = counted[i].cost;
}

static double rank_of(const struct diff *diff, const struct diff_row *row)
{
	bool total_fell =
		total_weight(diff, DIFF_AFTER) < LEAST_FALL_OF_TOTAL * total_weight(diff, DIFF_BEFORE);
	bool with_total = !diff->options.absolute && (row->change.points < 0) == total_fell;
	return fabs(row->change.points) * (with_total ? CAUSE_BONUS : 1);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct diff *diff = context;
	const struct diff_row *a = &diff->rows.items[*(const uint32_t *)left];
	const struct diff_row *b = &diff->rows.items[*(const uint32_t *)right];
	return COMPARE(b->change.significant, a->change.significant)
		       ?: COMPARE(rank_of(diff, b), rank_of(diff, a))
			  ?: strcmp(a->function->name, b->function->name) ?: COMPARE(a, b);
}

static void sort_rows(struct diff *diff)
{
	size_t count = diff->rows.count;
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_rows, diff);

	AUTO_FREE struct diff_row *unsorted = xmemdup(diff->rows.items, count * sizeof(*unsorted));
	AUTO_FREE uint32_t *moved_to = xcalloc(count, sizeof(*moved_to));
	for (uint32_t i = 0; i < count; i++) {
		diff->rows.items[i] = unsorted[order[i]];
		moved_to[order[i]] = i;
	}
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		uint32_t *rows = diff->row_of_function[side];
		for (size_t i = 0; i < diff->tally[side]->profile->functions.count; i++)
			rows[i] = rows[i] == PROFILE_NONE ? PROFILE_NONE : moved_to[rows[i]];
	}
}

static void judge_rows(struct diff *diff)
{
	size_t tests = 0;
	vec_for_each(row, &diff->rows)
		tests += diff_value(diff, row, DIFF_BEFORE) || diff_value(diff, row, DIFF_AFTER);
	diff->critical_z = critical_z(tests);
	vec_for_each(row, &diff->rows)
		row->change = diff_judge(diff, diff_value(diff, row, DIFF_BEFORE),
					 diff_value(diff, row, DIFF_AFTER));
}

struct error *diff_create(const struct profile *before, const struct profile *after,
			  const struct diff_options *options, struct diff **diff_out)
{
	const struct profile *empty = before->samples.count ? after : before;
	if (!empty->samples.count)
		return error_new(
			ERROR_BAD_INPUT,
			"the %s recording has no samples to compare%s%s; record for longer, or filter less",
			empty == before ? "first" : "second", empty->chosen.kind ? " for " : "",
			empty->chosen.event ?: "");
	const struct stream *a = &before->streams.items[sample_at(&before->samples, 0).stream];
	const struct stream *b = &after->streams.items[sample_at(&after->samples, 0).stream];
	if (!streams_add_up(a, b))
		return error_new(ERROR_BAD_INPUT, "cannot compare %s with %s; record both with the same -e",
				 a->event, b->event);

	struct diff *diff = NEW(struct diff);
	diff->options = *options;
	diff->tally[DIFF_BEFORE] = tally_create(before);
	diff->tally[DIFF_AFTER] = tally_create(after);
	pair_functions(diff);
	add_costs(diff, DIFF_BEFORE);
	add_costs(diff, DIFF_AFTER);
	judge_rows(diff);
	sort_rows(diff);
	*diff_out = diff;
	return NULL;
}

void diff_destroy(struct diff *diff)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		tally_destroy(diff->tally[side]);
		free(diff->row_of_function[side]);
	}
	vec_free(&diff->rows);
	free(diff);
}
