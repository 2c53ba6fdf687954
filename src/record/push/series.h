/*
 * A profile as Pyroscope and Parca file it: pprofs under sets of labels. Each set is a series that the store
 * indexes, so there is one for each program, and none for a pid or a thread.
 */
#pragma once

#include "base/label.h"
#include "record/push/slices.h"

struct series_format {
	bool keeps_sample_labels; // Otherwise each tier and state is a series of its own.

	/** Appends what a request holds for one gzipped pprof. @p labels are sorted by name. */
	void (*wrap)(const struct labels *labels, const struct buffer *pprof, struct buffer *out);

	// Unless a label says otherwise, it takes allocation for a running total, as Go's is.
	bool subtracts_allocation;
};

/** @p profile is of one recording, and has samples that add up. */
struct error *series_add_slices(const struct profile *profile, const struct labels *labels,
				const struct series_format *format, struct slices *slices);
