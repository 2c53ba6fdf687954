/* A time namespace shifts the clocks of its processes, but not the times in perf records. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* How far its clocks are ahead of the kernel's own. Sums wrap round, so a clock may also be behind. */
struct time_offsets {
	uint64_t monotonic_ns, boot_ns;
};

/** @param fallback Stands for a process that has gone, or that may not be inspected. */
struct time_offsets time_offsets_of(pid_t pid, struct time_offsets fallback);

struct time_offsets time_offsets_own(void);
