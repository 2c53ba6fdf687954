/* Tells whether a virtual thread that is on no carrier is waiting for a lock. */
#pragma once

#include "runtime/vm/hotspot/lock_objects.h"
#include "runtime/vm/hotspot/virtual/containers.h"

struct hotspot_unmounted_locks {
	struct hotspot_locks objects;
	uint32_t blocked, unblocked; // The states of one that wants a monitor; 0 before JDK 24.
	bool knows_states;
	uint32_t waiter_offset; // In a VirtualThread; 0 until it is found.
};

/** @param drawn Where to look for a holder that is on no carrier either. */
bool hotspot_unmounted_find_lock(struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
				 const struct hotspot_drawn *drawn, uint64_t thread, struct lock_wait *wait);
