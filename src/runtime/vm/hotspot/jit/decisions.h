/* What a JVM has decided about a method or a call, as markers. A recording gets each decision once. */
#pragma once

#include "runtime/runtime.h"

struct hotspot_decision {
	const char *kind, *reason;
	const char *compiler, *method; // Each may be NULL.
	uint32_t size, limit; // In bytes of bytecode, where they are the reason; else 0.

	// Innermost first. The second function may be NULL.
	struct hotspot_place {
		struct function *function;
		uint32_t line;
	} places[2];
};

/* All zeroes but the target is an empty one. */
struct hotspot_decisions {
	struct target *target;
	unsigned period; // The target's, when the hashes were noted.
	struct map hashes;
};

/** Adds a marker at the time of @p event, unless the decision has one. */
void hotspot_decisions_add(struct hotspot_decisions *decisions, const struct event *event,
			   const struct hotspot_decision *decision);
void hotspot_decisions_deinit(struct hotspot_decisions *decisions);
