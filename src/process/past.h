/* What is known about a run that is read from a file, in place of what /proc and the clocks would say. */
#pragma once

#include "os/mmap_event.h"
#include "process/memory.h"

/* Turns the CPU's counter into the run's clock: ((ticks - base & mask) + base) * multiplier >> shift. */
struct tick_scale {
	uint64_t multiplier; // 0 if the scale is unknown.
	uint64_t shift, zero_ns, base, mask;
};

struct past_run {
	/**
	 * Opens the file that was mapped, wherever a copy is.
	 * @return A descriptor, or a negative errno: -ENODATA if the run kept no build id for it.
	 */
	int (*open_by_build_id)(struct past_run *past, int root_fd, const struct mmap_event *mapping);

	struct memory_source *memory; // What was saved of its one process, or NULL.

	bool monotonic; // Its times are on CLOCK_MONOTONIC.
	bool same_host;
	bool same_boot; // Its times are on this machine's CLOCK_MONOTONIC.
	bool knows_wall;
	uint64_t wall_offset_ns; // Add it to one of its times to get the time since the epoch.
	uint64_t ended_wall_ns; // It was over by then; UINT64_MAX if it may be going on.
	struct tick_scale ticks;
	char *folder; // Of its file, or NULL.
};

static inline uint64_t tick_scale_apply(const struct tick_scale *scale, uint64_t ticks)
{
	unsigned __int128 unwrapped = scale->base + ((ticks - scale->base) & scale->mask);
	return scale->zero_ns + (uint64_t)(unwrapped * scale->multiplier >> scale->shift);
}
