/* A marker for each check of optimised code that fails, and sends its frame back to the interpreter. */
#pragma once

#include "base/map.h"

struct hotspot;

enum { DEOPT_ACTIONS = 8, DEOPT_REASONS = 32 };

/* All zeroes is a fresh one. */
struct hotspot_deopts {
	char *actions[DEOPT_ACTIONS], *reasons[DEOPT_REASONS]; // Their names. Any may be NULL.
	struct map traps; // By a hash of the place and the request.
};

void hotspot_deopts_arm(struct hotspot *jvm);
void hotspot_deopts_deinit(struct hotspot_deopts *deopts);
