/* Takes the steps of a stack walk that are in a JVM's code. */
#pragma once

#include "runtime/vm/hotspot/frames.h"

/* What is remembered during one walk. Begin each with all zeroes. */
struct walker {
	bool ran_java;

	// After native code that called Java: the Java frame that had called that native code. Else all 0.
	struct caller anchor;
};

enum step_result walker_step(struct walker *walker, struct vm *vm, struct walk *walk);
