/*
 * Samples allocation where it leaves the fast path. A thread carves objects out of a buffer of its own, a
 * TLAB, and calls into the JVM only for a new buffer, or for an object that it allocates outside.
 */
#pragma once

#include "base/cache.h"

struct hotspot;

/* All zeroes is a fresh one. */
struct hotspot_allocation {
	struct cache credits; // By tid.
	struct cache names; // By class, the Symbol that its name was at its last hit.
};

void hotspot_allocation_arm(struct hotspot *jvm);
void hotspot_allocation_deinit(struct hotspot_allocation *allocation);
