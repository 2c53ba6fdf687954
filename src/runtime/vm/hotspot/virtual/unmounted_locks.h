/* Tells whether a virtual thread that is on no carrier is waiting for a lock. */
#pragma once

#include "runtime/vm/hotspot/lock_objects.h"
#include "runtime/vm/hotspot/virtual/containers.h"

struct hotspot_unmounted_locks {
	struct hotspot_locks objects;
	uint32_t blocked, unblocked; // The states of one that wants a monitor; 0 before JDK 24.
	bool knows_states;
	uint32_t waiter_offset; // In a VirtualThread; 0 until it is found.
	uint64_t lock_count_offset_addr; // Set by its owner: see hotspot_unmounted_list_held.
};

/** @param drawn Where to look for a holder that is on no carrier either. With NULL, it has only its id. */
bool hotspot_unmounted_find_lock(struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
				 const struct hotspot_drawn *drawn, uint64_t thread, struct lock_wait *wait);

/* Of the variable that says where a StackChunk counts the objects that its thread has locked. */
#define HOTSPOT_LOCK_COUNT_OFFSET_SYMBOL "_ZN26jdk_internal_vm_StackChunk21_lockStackSize_offsetE"

struct hotspot_held_locks {
	uint64_t *items;
	size_t count, capacity;
};

/**
 * From JDK 24, a thread takes along the objects that it locked before they had monitors, which do not know
 * their owner. Appends the addresses that those may have.
 */
void hotspot_unmounted_list_held(const struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
				 const struct hotspot_virtual_copy *copy, struct hotspot_held_locks *held);
