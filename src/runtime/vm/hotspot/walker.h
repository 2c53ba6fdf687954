/* Takes the steps of a stack walk that are in a JVM's code. */
#pragma once

#include "runtime/vm/hotspot/frames.h"

/* What is remembered during one walk. */
struct hotspot_walker {
	bool ran_java;
	uint64_t unfilled_pc; // That of the interpreted frames that a deoptimization has yet to fill, or 0.

	// After native code that called Java: the Java frame that had called that native code. Else all 0.
	struct hotspot_caller anchor;
};

enum step_result hotspot_walker_step(struct hotspot_walker *walker, struct hotspot_vm *vm, struct walk *walk);
