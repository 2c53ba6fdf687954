/* A marker for each call that C2 declines to inline while we watch, with its own reason. */
#pragma once

#include "runtime/vm/hotspot/jit/decisions.h"

struct hotspot;

/* A call that a compiler thread is judging. */
struct hotspot_candidate {
	pid_t tid;
	uint64_t callee, caller; // The compiler's objects.
	uint32_t bci;
};

/* All zeroes but the decisions' target is a fresh one. */
struct hotspot_refusals {
	struct hotspot_decisions decisions;
	uint64_t method_vtable; // What the compiler's objects for methods begin with.
	VEC(struct hotspot_candidate) candidates;
};

void hotspot_refusals_arm(struct hotspot *jvm);
void hotspot_refusals_deinit(struct hotspot_refusals *refusals);
