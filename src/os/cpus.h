/* The CPUs that are online, which may be far fewer than the possible ones, and may change. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct cpu_list {
	int *items;
	size_t count, capacity;
};

/** Their numbers, rising. The caller frees the list. */
struct cpu_list cpus_online(void);

/** Changes whenever the CPU has been offline, however briefly; 0 if that cannot be told. */
uint64_t cpu_online_mark(int cpu);
