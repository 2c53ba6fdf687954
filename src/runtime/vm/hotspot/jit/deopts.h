/* A marker for each check of optimised code that fails, and sends its frame back to the interpreter. */
#pragma once

#include "base/map.h"

struct hotspot;

/* All zeroes is a fresh one. */
struct hotspot_deopts {
	struct map traps; // By a hash of the place and the request.
};

void hotspot_deopts_arm(struct hotspot *jvm);
void hotspot_deopts_deinit(struct hotspot_deopts *deopts);
