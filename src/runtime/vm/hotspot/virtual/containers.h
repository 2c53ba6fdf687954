/*
 * Draws virtual threads at random. The JVM has no list of them, but the JDK keeps each in the set of a
 * thread container: the root one, an executor's, or that of a StructuredTaskScope.
 *
 * The sets are hash tables, so evenly spaced bins are a fair sample, whose cost does not grow with the set.
 */
#pragma once

#include "runtime/vm/hotspot/threads.h"
#include "runtime/vm/hotspot/virtual/continuation.h"

/* All zeroes is a fresh one. */
struct hotspot_containers {
	uint64_t registry_class, root_class, newest_class;
	struct map offsets; // By class and field.
	uint64_t draws;
};

struct hotspot_drawn {
	struct drawn_object {
		uint64_t object;
		double stands_for; // How many, itself included.
	} * items;
	size_t count, capacity;
};

enum { HOTSPOT_MAX_DRAWN = 1 << 21 };

/** Appends VirtualThreads, mounted or not: all of a few, and about 64 of more; or all of @p share. */
void hotspot_containers_draw(struct hotspot_containers *containers, const struct hotspot_heap *heap,
			     const struct hotspot_threads *threads, struct thread_share share,
			     struct hotspot_drawn *drawn);
void hotspot_containers_deinit(struct hotspot_containers *containers);
