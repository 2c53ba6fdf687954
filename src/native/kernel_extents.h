/* Where the kernel has code that comes and goes: modules and BPF programs. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct kernel_extent {
	uint64_t start, end;
	uint64_t identity; // Differs from that of any code that was there before.
	uint64_t loaded_ns; // 0 if unknown.
};

struct kernel_extents {
	VEC(struct kernel_extent) list; // By address.
	uint64_t mark; // Of what was loaded at the last update.
};

/** Cheap while nothing has changed. Listing BPF programs takes CAP_SYS_ADMIN. */
void kernel_extents_update(struct kernel_extents *extents);

/** NULL if there is none. */
const struct kernel_extent *kernel_extent_at(const struct kernel_extents *extents, uint64_t address);
