/*
 * ZGC moves objects while the program runs, and mends a reference only when that is next used. Its colour
 * bits tell whether the object may have moved since, and a forwarding table where to.
 */
#pragma once

#include "runtime/vm/hotspot/vm.h"

enum z_generation { Z_YOUNG, Z_OLD, Z_GENERATIONS };

/* All zeroes for another collector. */
struct hotspot_zgc {
	bool is_generational;
	uint64_t offset_mask; // The bits of an address that are its place in the heap.
	uint64_t good_mask_addr, stale_mask_addr; // Colours change their meaning in pauses.
	uint64_t tables[Z_GENERATIONS]; // Each has a pointer for every 2 MB, to what moved from there.
	uint32_t forwarding_size;
};

struct hotspot_zgc hotspot_zgc_load(const struct hotspot_vm *vm);

/** Where the object of @p reference is now. Under another collector, that is the reference itself. */
uint64_t hotspot_zgc_object(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc, uint64_t reference);

/** For an address on a thread's stack, which is mended late too, but has no colour to tell whether it was. */
bool hotspot_zgc_may_mean(const struct hotspot_vm *vm, const struct hotspot_zgc *zgc, uint64_t remote_addr,
			  uint64_t object);
