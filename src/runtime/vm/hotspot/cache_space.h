/* Marks a code cache that is too small: the JVM then compiles less, or stops. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a fresh one. */
struct hotspot_cache_space {
	uint64_t next_look_ns;
	unsigned period; // The target's, of which the next member tells.
	enum cache_shortage { CACHE_HAS_ROOM, CACHE_NEARLY_FULL, CACHE_FULL } marked;
};

struct hotspot;

void hotspot_cache_space_poll(struct hotspot *jvm, bool last);
