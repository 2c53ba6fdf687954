/* Takes the steps of a stack walk that are in a JVM's code. */
#pragma once

#include "runtime/vm/hotspot/frames.h"
#include "runtime/vm/hotspot/virtual/virtual_threads.h"

/* What is remembered during one walk. */
struct hotspot_walker {
	bool ran_java;
	uint64_t
		unoptimized_method; // That of the innermost Java frame, if it is interpreted or C1's; else 0.
	uint64_t unfilled_pc; // That of the interpreted frames that a deoptimization has yet to fill, or 0.

	// After native code that called Java: the Java frame that had called that native code. Else all 0.
	struct hotspot_caller anchor;

	// On a virtual thread.
	bool in_code_cache, carries; // The walk has come to such a frame, and has passed enterSpecial.
	size_t first_movable; // The index of the innermost frame that a yield would move to the heap.
	uint64_t yield_pc; // Where Continuation.doYield returns to, if the walk has passed that.
};

enum step_result hotspot_walker_step(struct hotspot_walker *walker, struct hotspot_virtual_threads *virtual,
				     struct walk *walk);

/** Pushes its method, or [interpreted] if that cannot be told. */
void hotspot_walker_push_interpreted(struct hotspot_vm *vm, struct walk *walk,
				     const struct hotspot_interpreted *frame);

/** Whether it is the method of jdk.internal.vm.Continuation that has this name. */
bool hotspot_is_continuation_method(const struct function *function, const char *name);
