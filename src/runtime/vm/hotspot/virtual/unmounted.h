/* Samples the virtual threads that are on no carrier. Nothing keeps them from waking. */
#pragma once

#include "runtime/vm/hotspot/virtual/unmounted_locks.h"

enum { HOTSPOT_RUNNABLE_STATES = 4 };

/* All zeroes is a fresh one. */
struct hotspot_unmounted {
	struct hotspot_containers containers;
	uint32_t runnable_states[HOTSPOT_RUNNABLE_STATES]; // Of a thread that queues for a carrier.
	bool knows_states;
	struct hotspot_unmounted_locks locks;
};

/** See stepper.sample_unmounted. */
bool hotspot_unmounted_sample(struct hotspot_unmounted *unmounted, struct hotspot_vm *vm,
			      const struct hotspot_threads *threads,
			      const struct hotspot_continuation_layout *layout, struct walk *walk);
void hotspot_unmounted_deinit(struct hotspot_unmounted *unmounted);
