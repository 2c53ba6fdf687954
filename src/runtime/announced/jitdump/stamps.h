/* Works out which clock a jitdump's stamps are on. The header's flag is only a hint, as producers get it
 * wrong. */
#pragma once

#include "runtime/runtime.h"

enum stamp_clock { STAMPS_MONOTONIC, STAMPS_TICKS, STAMPS_WALL_NS, STAMPS_WALL_US, STAMPS_UNUSABLE };

struct clock_pair {
	uint64_t ticks, time_ns;
};

struct stamps {
	enum stamp_clock clock; // The one that the last stamp fitted; at first, the declared one.
	uint64_t began_ns, now_ns; // Every true stamp lies between these.
	uint64_t wall_offset_ns;
	struct clock_pair first, latest;
	uint64_t last_time_ns;
	uint64_t ahead_ns; // Of the samples' clock: the producer's CLOCK_MONOTONIC, in its time namespace.
	const struct past_run *past;
};

struct stamps stamps_begin(const struct target *target, bool declared_ticks);

/** Call after each read of the file, before its stamps are converted. */
void stamps_refresh(struct stamps *stamps, const struct target *target);

/**
 * Gives the time of @p stamp and how far off that may be, and tells the user of any correction.
 * @return False if the stamp fits no clock.
 */
bool stamps_convert(struct stamps *stamps, struct target *target, uint64_t stamp, uint64_t *time_ns_out,
		    uint64_t *error_ns_out);
