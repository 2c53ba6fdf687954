/* Makes a code version from a load that libjitsight has described, so that nothing need be guessed. */
#pragma once

#include "code/code.h"
#include "format/jitdump.h"

/** Code with its function, tier, sites and spans. @param lines The load's line table, which may be empty. */
struct code *details_make_code(const struct jitdump_details *details, const struct jitdump_load *load,
			       struct cursor lines);
