/* The class and the holder of a Java lock. The caller must prove that no object moved meanwhile. */
#pragma once

#include "runtime/vm/hotspot/threads.h"
#include "source/lock_wait.h"

enum { HOTSPOT_RECENT_HOLDERS = 8, HOTSPOT_MAX_LOCK_STACK = 16 };

/* The first three are set by its owner, and the rest begins as zeroes. */
struct hotspot_locks {
	const struct hotspot_vm *vm;
	const struct hotspot_threads *threads;
	bool searches_all; // For a holder, and not only the newest threads.

	uint32_t blocker_offset; // In a Thread.
	struct map blocker_classes;
	uint64_t recent_holders[HOTSPOT_RECENT_HOLDERS]; // JavaThreads, which may have been freed since.
	size_t holders_found;
};

/** @param waiter The JavaThread that waits for the ObjectMonitor, or 0. */
enum lock_verdict hotspot_monitor_read(struct hotspot_locks *locks, uint64_t monitor, uint64_t waiter,
				       struct lock_wait *wait);

/** For what a java.lang.Thread is parked on, if anything. */
enum lock_verdict hotspot_blocker_read(struct hotspot_locks *locks, uint64_t thread_object,
				       struct lock_wait *wait);
void hotspot_locks_deinit(struct hotspot_locks *locks);
