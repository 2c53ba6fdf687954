#include "profile/stack_traits.h"

#include "base/text.h"

/* By the start of the name of a native function or a stub. Whatever that calls is part of the work. */
static const struct {
	const char *prefix;
	enum runtime_work work;
} work_rules[] = {
	// HotSpot
	{ "WorkerThread::run", WORK_GC },
	{ "GangWorker::", WORK_GC },
	{ "AbstractGangWorker::run", WORK_GC },
	{ "GCTaskThread::run", WORK_GC },
	{ "ConcurrentGCThread::run", WORK_GC },
	{ "ConcurrentMarkThread::run", WORK_GC },
	{ "ConcurrentMarkSweepThread::run", WORK_GC },
	{ "ConcurrentG1RefineThread::run", WORK_GC },
	{ "VM_CMS", WORK_GC },
	{ "VM_G1", WORK_GC },
	{ "VM_GenCollect", WORK_GC },
	{ "VM_Parallel", WORK_GC },
	{ "VM_Serial", WORK_GC },
	{ "VMThread::run", WORK_SAFEPOINT },
	{ "CompileBroker::", WORK_COMPILE },
	{ "Deoptimization::", WORK_DEOPT },
	{ "[stub UncommonTrap", WORK_DEOPT },
	{ "[stub Deoptimization", WORK_DEOPT },
	{ "[stub vtable", WORK_DISPATCH },
	{ "[stub itable", WORK_DISPATCH },
	// V8
	{ "v8::internal::Heap::CollectGarbage", WORK_GC },
	{ "v8::internal::Heap::PerformGarbageCollection", WORK_GC },
	{ "v8::internal::IncrementalMarking::", WORK_GC },
	{ "v8::internal::ConcurrentMarking::", WORK_GC },
	{ "v8::internal::Scavenger", WORK_GC },
	{ "v8::internal::Sweeper::", WORK_GC },
	{ "v8::internal::Evacuator::", WORK_GC },
	{ "v8::internal::PointersUpdatingJob::", WORK_GC },
	{ "v8::internal::OptimizedCompilationJob::", WORK_COMPILE },
	{ "v8::internal::Compiler::CompileOptimized", WORK_COMPILE },
	{ "v8::internal::baseline::", WORK_COMPILE },
	{ "v8::internal::compiler::", WORK_COMPILE },
	{ "v8::internal::maglev::", WORK_COMPILE },
	{ "v8::internal::Deoptimizer::", WORK_DEOPT },
	{ "v8::internal::Runtime_NotifyDeoptimized", WORK_DEOPT },
	{ "[stub DeoptimizationEntry", WORK_DEOPT },
	// CPython, CRuby and .NET
	{ "gc_collect_main", WORK_GC },
	{ "collect_with_callback", WORK_GC },
	{ "PyGC_Collect", WORK_GC },
	{ "_PyGC_Collect", WORK_GC },
	{ "_Py_RunGC", WORK_GC },
	{ "gc_start", WORK_GC },
	{ "gc_continue", WORK_GC },
	{ "gc_sweep", WORK_GC },
	{ "gc_marks", WORK_GC },
	{ "WKS::gc_heap::garbage_collect", WORK_GC },
	{ "SVR::gc_heap::garbage_collect", WORK_GC },
	{ "yjit::", WORK_COMPILE },
	{ "zjit::", WORK_COMPILE },
	{ "[libclrjit.so", WORK_COMPILE },
	{ "CILJit::compileMethod", WORK_COMPILE },
	// Erlang, Julia, PHP, Mono and LuaJIT
	{ "erts_garbage_collect", WORK_GC },
	{ "ijl_gc_collect", WORK_GC },
	{ "zend_gc_collect_cycles", WORK_GC },
	{ "sgen_perform_collection", WORK_GC },
	{ "[stub LuaJIT collector", WORK_GC },
	{ "lj_gc_step", WORK_GC },
	{ "lj_gc_fullgc", WORK_GC },
	{ "jl_compile_method_internal", WORK_COMPILE },
	{ "zend_jit_compile_", WORK_COMPILE },
	{ "zend_jit_op_array", WORK_COMPILE },
	{ "zend_jit_script", WORK_COMPILE },
	{ "mini_method_compile", WORK_COMPILE },
	{ "[stub LuaJIT compiler", WORK_COMPILE },
	{ "lj_trace_ins", WORK_COMPILE },
};

/* LoadIC, KeyedStoreIC_Megamorphic, KeyedHasIC and so on. A LoadGlobalIC has no receiver. */
static enum runtime_work work_of_property_stub(const char *name)
{
	if (!text_after(name, "[stub LoadIC") && !text_after(name, "[stub StoreIC") &&
	    !text_after(name, "[stub Keyed"))
		return WORK_NONE;
	return strstr(name, "_Megamorphic") ? WORK_MEGAMORPHIC : WORK_INLINE_CACHE;
}

static enum runtime_work work_of(const struct profile_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(work_rules); i++) {
		if (text_after(function->name, work_rules[i].prefix))
			return work_rules[i].work;
	}
	return work_of_property_stub(function->name);
}

static enum runtime_family runtime_of(const struct profile_function *function)
{
	const char *module = path_base(function->module), *file = function->file;
	if (text_after(module, "libjvm.so") || text_ends_with(file, ".java"))
		return RUNTIME_HOTSPOT;
	if (text_after(function->name, "v8::") || text_after(file, "node:"))
		return RUNTIME_V8;
	if (text_after(function->name, "_PyEval_") || text_ends_with(file, ".py"))
		return RUNTIME_PYTHON;
	return text_after(module, "libruby") || text_ends_with(file, ".rb") ? RUNTIME_RUBY : RUNTIME_OTHER;
}

/* Stacks are many and functions few, so each name is looked at once. */
struct function_traits {
	uint8_t work, runtime;
	bool is_page_fault, is_managed;
};

static struct function_traits *function_traits_of(const struct profile *profile)
{
	struct function_traits *all = xcalloc(profile->functions.count, sizeof(*all));
	for (size_t i = 0; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		all[i] = (struct function_traits){ work_of(function), runtime_of(function),
						   strcmp(function->name, "handle_mm_fault") == 0,
						   function_is_managed(function) };
	}
	return all;
}

static bool is_managed(const struct profile *profile, const struct profile_location *location)
{
	enum code_kind kind = profile->tiers.items[location->tier].kind;
	return kind >= CODE_INTERPRETED && kind <= CODE_GENERATED;
}

struct stack_traits *stack_traits_of(const struct profile *profile)
{
	AUTO_FREE struct function_traits *functions = function_traits_of(profile);
	struct stack_traits *all = xcalloc(profile->stacks.count, sizeof(*all));
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		uint32_t caller = profile_stack_at(profile, stack).caller;
		struct stack_traits *traits = &all[stack];
		*traits = caller != PROFILE_NONE ? all[caller] : (struct stack_traits){ 0 };

		const struct profile_location *location = profile_stack_location(profile, stack);
		for (uint32_t f = 0; f < location->frame_count; f++) {
			struct profile_frame frame = profile_location_frames(profile, location)[f];
			struct function_traits function = functions[frame.function];
			// Any other work can set off a collection.
			if (!traits->work || function.work == WORK_GC)
				traits->work = function.work;
			if (!traits->runtime)
				traits->runtime = function.runtime;
			traits->is_page_fault |= function.is_page_fault;
			traits->in_language |= !f && function.is_managed;
		}
		if (is_managed(profile, location))
			traits->work = WORK_NONE;
	}
	return all;
}

uint32_t *stacks_find_managed(const struct profile *profile)
{
	uint32_t *managed = xcalloc(profile->stacks.count, sizeof(*managed));
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		uint32_t caller = profile_stack_at(profile, stack).caller;
		managed[stack] = is_managed(profile, profile_stack_location(profile, stack)) ? stack
				 : caller == PROFILE_NONE				     ? PROFILE_NONE
							  : managed[caller];
	}
	return managed;
}
