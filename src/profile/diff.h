/* Two profiles compared by function. pairing.h says which functions are the same. */
#pragma once

#include "profile/pairing.h"
#include "profile/tally.h"

struct diff_options {
	bool absolute; // Compare time or events, as suits two runs of the same work; the default is shares.
	bool by_total; // Compare a function with all that it calls; the default is self.
};

struct diff_change {
	double points; // After less before, in percent: of each total, or with `absolute` of the first.
	double z; // In standard errors of the sampling.
	bool significant;
};

struct diff_row {
	const struct profile_function *function; // Of either profile.
	struct cost cost[DIFF_SIDES];
	struct diff_change change;
};

struct diff {
	struct diff_options options;
	struct tally *tally[DIFF_SIDES];
	VEC(struct diff_row) rows; // Significant ones first, then by the size of the change.
	uint32_t *row_of_function[DIFF_SIDES]; // PROFILE_NONE for one without samples.
	double critical_z;
};

/** Fails if the two measure different things, or one is empty. They must outlive the result. */
struct error *diff_create(const struct profile *before, const struct profile *after,
			  const struct diff_options *options, struct diff **diff_out);
void diff_destroy(struct diff *diff);
DEFINE_SCOPED(diff);

/** The cost that the options say to compare. */
static inline uint64_t diff_value(const struct diff *diff, const struct diff_row *row, enum diff_side side)
{
	return diff->options.by_total ? row->cost[side].total : row->cost[side].self;
}

/**
 * Judges any pair of sums, such as a node of a flame graph. A change is significant if it is at least a
 * tenth, and if sampling alone would give one so large to any of the functions in under 1% of comparisons.
 */
struct diff_change diff_judge(const struct diff *diff, uint64_t before, uint64_t after);
