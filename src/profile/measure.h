/*
 * What views add up: a whole number for each sample, its value.
 *
 * Allocation is in bytes, waits for locks and off the CPU are in nanoseconds, and a probe is in calls. For
 * the other events, where all samples weigh the same, as in an ordinary recording, each is worth 1 and sums
 * are sample counts. Where samples of time differ, as when rates are mixed, the value counts periods of the
 * fastest stream: one taken at 99 Hz is worth ten at 999 Hz. Where counts of another event differ, the value
 * is that count.
 */
#pragma once

#include "profile/profile.h"

struct measure {
	enum stream_kind kind;
	const char *event; // Of the first stream with a sample, else the one that was chosen, else "".
	const char *
		unit; // Of values: "bytes", "nanoseconds", "calls", "samples" or, in the last case, "events".
	bool is_time; // Weights are nanoseconds.
	bool is_amount; // Values are bytes or nanoseconds, and so too long to be shown as they are.
	uint64_t quantum; // The weight that a value of 1 stands for; never 0.
	uint64_t max_value; // 0, unless made-up weights would overflow a sum.
	uint64_t total; // Of all values.
	double effective_samples; // How many of equal weight would tell shares just as well.
};

/** For a profile that has been through filter_apply, or has only streams that add up. */
struct measure measure_of(const struct profile *profile);

static inline uint64_t measure_value(const struct measure *measure, const struct profile_sample *sample)
{
	// Nearly all are worth one, and dividing is slow.
	if (sample->weight < measure->quantum || sample->weight - measure->quantum <= measure->quantum / 2)
		return 1;
	uint64_t remainder = sample->weight % measure->quantum;
	uint64_t value = sample->weight / measure->quantum + (remainder > measure->quantum / 2);
	return MIN(MAX(value, 1), measure->max_value ?: UINT64_MAX);
}

static inline double measure_percent(const struct measure *measure, uint64_t value)
{
	return measure->total ? 100.0 * (double)value / (double)measure->total : 0;
}

/** One column with, for each stack, the sum of the samples that have just that stack. */
struct packed_table measure_by_stack(const struct measure *measure, const struct profile *profile,
				     bool with_idle);

/** The sum for each thread. The caller frees it. */
uint64_t *measure_by_thread(const struct measure *measure, const struct profile *profile);

/* Returned by value, so that `amount_of(...).text` can be an argument of printf. */
struct amount {
	char text[32];
};

/** A weight for people: "1.2 GB", "340 ms", or a plain count. */
struct amount amount_of(enum stream_kind kind, double weight);

static inline struct amount amount_of_time(uint64_t ns)
{
	return amount_of(STREAM_WALL, (double)ns);
}

/** A value for people: an amount, or a count of samples or events. */
struct amount measure_format(const struct measure *measure, uint64_t value);

/** The same, but a count has its unit too: "27 samples". */
struct amount measure_format_with_unit(const struct measure *measure, uint64_t value);

/** The title of a column of those. */
const char *measure_title(const struct measure *measure);

/** Whether the two measure the same thing. */
bool streams_add_up(const struct stream *a, const struct stream *b);
