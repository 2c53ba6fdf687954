/*
 * Samples allocation where it leaves the fast path. A thread carves objects out of a buffer of its own, a
 * TLAB, and calls into the JVM only for a new buffer, or for an object that it allocates outside.
 */
#pragma once

#include "runtime/vm/hotspot/hotspot.h"

void hotspot_allocation_arm(struct hotspot *jvm);
