/* The samples of a profile, as rows of a packed table. */
#pragma once

#include "base/packed.h"

struct profile_sample {
	uint64_t time_ns; // On the profile's clock, which starts at 0 with the recording.
	uint64_t weight; // In its stream's unit.
	uint32_t stack, thread;
	uint32_t labels; // In profile.label_sets, where the first is empty.
	uint16_t stream;
	uint8_t evidence; // enum evidence, for the innermost generated frame.
	uint8_t activity : 7; // enum activity.
	bool is_idle : 1; // See idle.h.
};

enum sample_column {
	COLUMN_TIME,
	COLUMN_WEIGHT,
	COLUMN_STACK,
	COLUMN_THREAD,
	COLUMN_LABELS,
	COLUMN_STREAM,
	COLUMN_EVIDENCE,
	COLUMN_ACTIVITY,
	COLUMN_IS_IDLE,
};

/* All zeroes is an empty list. */
struct profile_samples {
	size_t count; // Of those that are not hidden.
	struct packed_table rows;
	const bool *hidden_streams; // NULL but in the view of an event, which borrows the rows: see events.h.
};

static inline void samples_push(struct profile_samples *samples, struct profile_sample sample)
{
	packed_push(&samples->rows, sample.time_ns, sample.weight, sample.stack, sample.thread, sample.labels,
		    sample.stream, sample.evidence, sample.activity, sample.is_idle);
	samples->count++;
}

/** Removes those whose flag is not set. */
static inline void samples_keep(struct profile_samples *samples, const bool *flags)
{
	packed_keep(&samples->rows, flags);
	samples->count = samples->rows.count;
}

static inline void samples_deinit(struct profile_samples *samples)
{
	packed_deinit(&samples->rows);
	samples->count = 0;
}

#define AUTO_SAMPLES CLEANUP(samples_deinit) struct profile_samples

/** Hidden ones have an index too. It is inlined so that only the fields that the caller uses are unpacked. */
static ALWAYS_INLINE struct profile_sample sample_at(const struct profile_samples *samples, size_t index)
{
	const struct packed_table *rows = &samples->rows;
	return (struct profile_sample){
		packed_get(rows, index, COLUMN_TIME),	  packed_get(rows, index, COLUMN_WEIGHT),
		packed_get(rows, index, COLUMN_STACK),	  packed_get(rows, index, COLUMN_THREAD),
		packed_get(rows, index, COLUMN_LABELS),	  packed_get(rows, index, COLUMN_STREAM),
		packed_get(rows, index, COLUMN_EVIDENCE), packed_get(rows, index, COLUMN_ACTIVITY),
		packed_get(rows, index, COLUMN_IS_IDLE),
	};
}

struct sample_walk {
	struct profile_sample sample;
	size_t next;
};

static ALWAYS_INLINE bool samples_step(const struct profile_samples *samples,
				       const struct profile_sample *last)
{
	struct sample_walk *walk = container_of(last, struct sample_walk, sample);
	for (; walk->next < samples->rows.count; walk->next++) {
		if (!samples->hidden_streams ||
		    !samples->hidden_streams[sample_at(samples, walk->next).stream]) {
			walk->sample = sample_at(samples, walk->next++);
			return true;
		}
	}
	return false;
}

/* Declares @p item as a pointer to a copy of each sample in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define samples_for_each(item, samples) \
	for (const struct profile_sample *item = &(struct sample_walk){ 0 }.sample; \
	     samples_step(samples, item);)
/* NOLINTEND(bugprone-macro-parentheses) */

/** The index of the item of samples_for_each. */
static ALWAYS_INLINE size_t sample_index(const struct profile_sample *item)
{
	return container_of(item, struct sample_walk, sample)->next - 1;
}
