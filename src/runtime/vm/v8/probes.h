/* What V8 tells only through probes: its allocations and its deoptimizations. */
#pragma once

#include "runtime/probe.h"

struct v8;

/** Arms those that are wanted. @p mapping is of the image that holds V8. */
void v8_arm_probes(struct v8 *v8, const struct mapping *mapping);
