/* The last few of a series of short recordings, in bounded memory. All zeroes but the limit is empty. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct window {
	size_t max_periods;
	struct buffer bytes; // The recordings one after another, which is itself a recording.
	VEC(size_t) sizes;

	// As in a profile.
	struct source_mapper *mapper;
	bool guess_inlining;
};

/** Copies a whole recording in, and drops the oldest ones beyond the limits. */
void window_add(struct window *window, const void *recording, size_t size);

/** A new profile of all that the window holds. */
struct error *window_read(const struct window *window, struct profile **profile_out);

void window_deinit(struct window *window);
