/*
 * Cuts samples into stretches of time that a store takes. By default Pyroscope refuses a profile of more than
 * 16,000 samples, and charges its uncompressed size against a burst of 2 MB.
 */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum { SLICE_MAX_COST = 1 << 20 };

struct slice {
	struct buffer bytes;
	size_t cost; // What a store charges for it. Only a single sample can exceed SLICE_MAX_COST.
};

struct slices {
	struct slice *items;
	size_t count, capacity;
};

struct slice_encoder {
	/** Appends the message for all of @p profile. @return Its cost. */
	size_t (*encode)(const struct profile *profile, const void *context, struct buffer *message);
	const void *context;
};

/** Appends the slices, gzipped. @p samples are by time, and of @p profile, which is of one recording. */
struct error *slices_add(struct slices *slices, const struct profile *profile, struct profile_sample *samples,
			 size_t count, struct slice_encoder encoder);
void slices_deinit(struct slices *slices);
