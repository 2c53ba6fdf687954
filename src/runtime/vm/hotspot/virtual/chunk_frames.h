/* Walks the frames that a virtual thread has in the heap, in a copy of its chunks. */
#pragma once

#include "runtime/vm/hotspot/virtual/continuation.h"

/** Pushes all the frames, or none if they do not lead to the thread's first. */
bool hotspot_chunk_frames_push(struct hotspot_vm *vm, struct walk *walk,
			       const struct hotspot_virtual_copy *copy);

/**
 * Whether the thread has just yielded or been preempted, so that the chunks have the frames that are still
 * on its carrier's stack as well as the older ones.
 * @param yield_pc Where Continuation.doYield returns to, if that is on the stack.
 */
bool hotspot_chunk_frames_are_all(struct hotspot_vm *vm, const struct walk *walk,
				  const struct hotspot_virtual_copy *copy, uint64_t yield_pc);
