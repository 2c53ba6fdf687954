#include "runtime/vm/v8/probes.h"

#include "runtime/vm/v8/state.h"

static const struct probe allocations = {
	.event = SOURCE_ALLOC,
	.what = "allocations",
	.symbols = { V8_INTERNAL "17AllocationCounter26AdvanceAllocationObserversEm" },
	.handle = v8_add_allocation,
};

static const struct probe deopts = {
	.event = SOURCE_JIT,
	.what = "deoptimizations",
	.symbols = { V8_INTERNAL "11Deoptimizer3NewEm" },
	.handle = v8_add_deopt,
};

static const struct probe invalidations = {
	.event = SOURCE_JIT,
	.what = "reasons for lazy deoptimizations",
	.symbols = { V8_INTERNAL
		     "4Code26SetMarkedForDeoptimizationEPNS0_7IsolateENS0_20LazyDeoptimizeReasonE" },
	.handle = v8_note_invalidation,
	.stack_size = 1024,
};

static bool arm(struct v8 *v8, const struct probe *probe, const struct mapping *mapping)
{
	return target_arm_probe(&v8->runtime, v8->target, probe, mapping->image, mapping->bias, NULL);
}

static void arm_allocations(struct v8 *v8, const struct mapping *mapping)
{
	// Before, V8 counted the collector's copies too, and no large objects.
	enum { FIRST_USABLE_V8 = 11 };
	if (v8->heap.layout.version_major >= FIRST_USABLE_V8)
		arm(v8, &allocations, mapping);
	else if (target_wants(v8->target, SOURCE_ALLOC))
		target_note(v8->target, NOTE_WARNING,
			    "-e alloc lacks the allocations of process %d: they need Node 20 or later",
			    v8->target->process->pid);
}

/* V8 may map its builtins a second time, and the rest of the file is not around those. */
static bool is_loaded_text(const struct mapping *mapping)
{
	size_t count;
	const struct segment *segments = image_segments(mapping->image, &count);
	for (size_t i = 0; i < count; i++) {
		if (segments[i].executable)
			return mapping->file_offset <= segments[i].file_offset;
	}
	return false;
}

void v8_arm_probes(struct v8 *v8, const struct mapping *mapping)
{
	if (v8->has_probes || v8->status == V8_REFUSED || mapping->image != v8->builtins.image ||
	    !is_loaded_text(mapping))
		return;
	v8->has_probes = true;
	v8_allocations_init(&v8->allocations, mapping);
	arm_allocations(v8, mapping);
	if (!arm(v8, &deopts, mapping))
		return;
	v8_deopts_init(&v8->deopts, mapping);
	if (v8->deopts.lazy_reasons) // Since 13.
		arm(v8, &invalidations, mapping);
}
