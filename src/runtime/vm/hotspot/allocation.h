/*
 * Samples allocation where it leaves the fast path. A thread carves objects out of a buffer of its own, a
 * TLAB, and calls into the JVM only for a new buffer, or for an object that it allocates outside.
 */
#pragma once

#include "base/map.h"

struct hotspot;

/* All zeroes is a fresh one. */
struct hotspot_allocation {
	struct map credits; // A struct tlab_credit by tid.
	struct map names; // By class, the Symbol that its name was at its last hit.
};

void hotspot_allocation_arm(struct hotspot *jvm);
void hotspot_allocation_deinit(struct hotspot_allocation *allocation);
