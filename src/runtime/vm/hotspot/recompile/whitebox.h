/* HotSpot's WhiteBox: native methods for its own tests, which every build has and none exports. */
#pragma once

#include "native/image.h"
#include "process/memory.h"

/** The address of the function with that name and JNI signature, or 0. It needs no symbols. */
uint64_t hotspot_whitebox_find(struct memory *memory, const struct image *libjvm, uint64_t bias,
			       const char *name, const char *signature);
