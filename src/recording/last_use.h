/* Frees a recording's samples, stacks and positions once named, so that their memory serves the profile. */
#pragma once

#include "recording/recording.h"

struct last_use {
	size_t sample;
	struct packed_table *table;
	size_t row; // No later sample, and no marker, needs the block of this one.
};

/* The latest comes first. */
struct last_uses {
	struct last_use *items;
	size_t count, capacity;
};

/** For a recording whose samples are in order. The caller frees the items. */
struct last_uses last_uses_of(struct recording *recording);

/** Call it for each sample in turn, once that is done with. */
void recording_forget_sample(struct recording *recording, size_t sample, struct last_uses *uses);
