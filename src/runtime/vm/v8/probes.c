#include "runtime/vm/v8/probes.h"

#include "runtime/vm/v8/state.h"

/*
 * V8 counts the bytes of each buffer that is used up, in any space, and those of each large object. It does
 * not count what the collector copies. The allocation that finds the buffer full stands for all of it.
 */
static void add_allocation(struct runtime *runtime, const struct probe_hit *hit)
{
	target_add_allocation(v8_of(runtime)->target, hit, probe_argument(hit->event, 1), NULL);
}

static const struct probe probes[] = {
	{ SOURCE_ALLOC,
	  "V8's allocations",
	  { "_ZN2v88internal17AllocationCounter26AdvanceAllocationObserversEm" },
	  add_allocation },
	{ SOURCE_JIT, "V8's deoptimizations", { "_ZN2v88internal11Deoptimizer3NewEm" }, v8_add_deopt },
};

void v8_arm_probes(struct v8 *v8, const struct mapping *mapping)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		target_arm_probe(&v8->runtime, v8->target, &probes[i], mapping->image, mapping->bias, NULL);
}
