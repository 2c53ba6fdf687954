/* What V8 tells only through probes: its allocations and its deoptimizations. */
#pragma once

#include "runtime/probe.h"

struct v8;

/** Call it with each mapping. It arms those that are wanted, once it has seen where V8 is. */
void v8_arm_probes(struct v8 *v8, const struct mapping *mapping);
