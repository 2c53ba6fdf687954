/*
 * V8 counts the bytes of each buffer that is used up, in any space, and those of each large object, but not
 * what the collector copies. The allocation that finds a buffer full stands for all of it.
 */
#pragma once

#include "runtime/probe.h"

enum { V8_SLOW_PATHS = 2 };

struct v8_allocations {
	// Functions of the image that holds V8. One that it lacks has no size.
	struct symbol slow_paths[V8_SLOW_PATHS]; // What generated code calls when a buffer is full.
	struct symbol collection;
	uint64_t bias;
	struct map carried_by_tid; // Bytes, for the thread's next allocation.
};

void v8_allocations_init(struct v8_allocations *allocations, const struct mapping *mapping);
void v8_allocations_deinit(struct v8_allocations *allocations);

/** For a call of AllocationCounter::AdvanceAllocationObservers. */
void v8_add_allocation(struct runtime *runtime, const struct probe_hit *hit);

/**
 * Optimized code calls a slow path from out of line, where it has the position of whatever precedes that.
 * @return If the walk comes from such a call, the instruction that begins to fill in the object; else 0.
 */
uint64_t v8_allocating_instruction(const struct v8_allocations *allocations, const struct walk *walk,
				   const struct code *code);
