/* The decisions that show in sampled code, however long ago they were made. No probe is needed. */
#pragma once

#include "runtime/vm/hotspot/jit/decisions.h"
#include "runtime/vm/hotspot/vm.h"

/* All zeroes but the vm and the decisions' target is a fresh one. */
struct hotspot_sampled_code {
	struct hotspot_vm *vm;
	struct hotspot_decisions decisions;
	unsigned period; // The target's, in which the visits were counted.
	struct map visits; // How often each call or method has been sampled.
};

/**
 * Looks at the frames of a walk that has ended.
 * @param running The Method of its innermost Java frame, if that is interpreted or C1's; else 0.
 */
void hotspot_sampled_code_examine(struct hotspot_sampled_code *sampled, const struct walk *walk,
				  uint64_t running);
void hotspot_sampled_code_deinit(struct hotspot_sampled_code *sampled);
