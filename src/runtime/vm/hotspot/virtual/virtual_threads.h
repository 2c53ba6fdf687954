/* What the reader keeps of a JVM's virtual threads: which threads carry them, and how to find the others. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/hotspot/virtual/carriers.h"
#include "runtime/vm/hotspot/virtual/unmounted.h"

/* The first three are set by its owner, and the rest begins as zeroes. */
struct hotspot_virtual_threads {
	struct target *target;
	struct hotspot_vm *vm;
	struct hotspot_threads *threads;

	struct hotspot_continuation_layout layout;
	uint64_t entry_method; // Continuation.enterSpecial
	struct hotspot_carriers carriers;
	struct hotspot_unmounted unmounted;
	uint64_t next_load_ns, load_wait_ns, next_check_ns;
	bool has_listed;
};

/** Finds the carriers that were there before the attach, and forgets those that have ended. */
void hotspot_virtual_threads_poll(struct hotspot_virtual_threads *virtual);

/** Gives the sample to the virtual thread, if any. @param carries Its stack has a continuation on it. */
void hotspot_virtual_threads_end_walk(struct hotspot_virtual_threads *virtual, struct walk *walk,
				      bool carries);

/** Pushes Continuation.enterSpecial. @return The size of its frame, or 0 if that is not known. */
uint32_t hotspot_virtual_threads_push_entry(struct hotspot_virtual_threads *virtual, struct walk *walk);

/** See stepper.sample_unmounted. */
bool hotspot_virtual_threads_sample(struct hotspot_virtual_threads *virtual, struct walk *walk);
void hotspot_virtual_threads_deinit(struct hotspot_virtual_threads *virtual);
