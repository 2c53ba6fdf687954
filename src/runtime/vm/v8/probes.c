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

#define INTERNAL "_ZN2v88internal"

static const struct probe allocations = {
	.event = SOURCE_ALLOC,
	.what = "V8's allocations",
	.symbols = { INTERNAL "17AllocationCounter26AdvanceAllocationObserversEm" },
	.handle = add_allocation,
};

static const struct probe deopts = {
	.event = SOURCE_JIT,
	.what = "V8's deoptimizations",
	.symbols = { INTERNAL "11Deoptimizer3NewEm" },
	.handle = v8_add_deopt,
};

#define INVALIDATE INTERNAL "4Code26SetMarkedForDeoptimizationEPNS0_7IsolateE"

static const struct probe invalidations = {
	.event = SOURCE_JIT,
	.what = "the reasons of V8's lazy deoptimizations",
	.symbols = { [V8_REASON_IS_NUMBER] = INVALIDATE "NS0_20LazyDeoptimizeReasonE",
		     [V8_REASON_IS_TEXT] = INVALIDATE "PKc" },
	.handle = v8_note_invalidation,
	.stack_size = 1024,
};

static bool arm(struct v8 *v8, const struct probe *probe, const struct mapping *mapping)
{
	return target_arm_probe(&v8->runtime, v8->target, probe, mapping->image, mapping->bias, NULL);
}

void v8_arm_probes(struct v8 *v8, const struct mapping *mapping)
{
	enum { FIRST_WITH_LAZY_REASONS = 11 };
	arm(v8, &allocations, mapping);
	if (!arm(v8, &deopts, mapping))
		return;
	v8_deopts_init(&v8->deopts, mapping);
	if (v8->heap.layout.major >= FIRST_WITH_LAZY_REASONS)
		arm(v8, &invalidations, mapping);
}
