/*
 * Captures the virtual thread that a carrier is running. A moment after the sample that may be another one,
 * and the frames that this one has in the heap may be other frames.
 */
#pragma once

#include "capture/plan.h"
#include "runtime/vm/hotspot/threads.h"
#include "runtime/vm/hotspot/virtual/continuation.h"

enum { HOTSPOT_MAX_CARRIERS = 1024 };

/* The threads that are captured. */
struct hotspot_carriers {
	struct hotspot_carrier {
		uint64_t thread; // Its JavaThread.
		pid_t tid; // As the JVM knows it.
	} items[HOTSPOT_MAX_CARRIERS];
	size_t count;
};

/** In place of what the plan had of this JVM. With no carriers, it is captured no more. */
void hotspot_carriers_publish(const struct hotspot_carriers *carriers, struct capture_plan *plan,
			      const struct hotspot_vm *vm, const struct hotspot_threads *threads,
			      const struct hotspot_continuation_layout *layout);

/** What was captured with the sample, or NULL. */
const struct hotspot_virtual_copy *hotspot_carried_in(const struct sample_event *sample);
