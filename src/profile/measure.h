/*
 * What views add up: a whole number for each sample, its value.
 *
 * Where all samples weigh the same, as in an ordinary recording, each is worth 1 and sums are sample counts.
 * Where samples of time differ, as when rates are mixed, the value counts periods of the fastest stream: one
 * taken at 99 Hz is worth ten at 999 Hz. Where counts of another event differ, the value is that count.
 */
#pragma once

#include "profile/profile.h"

/* Far above any real period, and low enough that a made-up weight cannot overflow a sum. */
#define MEASURE_MAX_VALUE (UINT64_C(1) << 36)

struct measure {
	enum stream_kind kind;
	const char *event; // Of the first stream with a sample, or "".
	const char *unit; // Of values: "samples", or "events" for the last case above.
	bool is_time; // Weights are nanoseconds.
	uint64_t quantum; // The weight that a value of 1 stands for; never 0.
	uint64_t total; // Of all values.
};

/** For a profile that has been through filter_apply, or has only streams that add up. */
struct measure measure_of(const struct profile *profile);

static inline uint64_t measure_value(const struct measure *measure, const struct profile_sample *sample)
{
	uint64_t remainder = sample->weight % measure->quantum;
	uint64_t value = sample->weight / measure->quantum + (remainder > measure->quantum / 2);
	return MIN(MAX(value, 1), MEASURE_MAX_VALUE);
}

static inline double measure_percent(const struct measure *measure, uint64_t value)
{
	return measure->total ? 100.0 * (double)value / (double)measure->total : 0;
}

/** For each stack, the sum of the samples that have just that stack. The caller frees it. */
uint64_t *measure_by_stack(const struct measure *measure, const struct profile *profile);

/** Whether the two measure the same thing. */
bool streams_add_up(const struct stream *a, const struct stream *b);
