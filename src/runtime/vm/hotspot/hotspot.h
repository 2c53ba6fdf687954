/* All that is kept of one JVM. It is for hotspot.c, and for the probes, which are given only the runtime. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/hotspot/allocation.h"
#include "runtime/vm/hotspot/cache_space.h"
#include "runtime/vm/hotspot/jit/deopts.h"
#include "runtime/vm/hotspot/jit/refusals.h"
#include "runtime/vm/hotspot/jit/sampled_code.h"
#include "runtime/vm/hotspot/threads.h"
#include "runtime/vm/hotspot/virtual/virtual_threads.h"

struct hotspot {
	struct runtime runtime;
	struct target *target;
	struct image *libjvm;
	uint64_t bias;

	enum { JVM_STARTING, JVM_RUNNING, JVM_UNREADABLE } state;
	uint64_t found_ns, next_look_ns, next_expiry_ns;
	uint64_t flag_addr; // DebugNonSafepoints, if it is to be kept on.
	bool changed_flag; // It was switched on from here.
	bool has_armed_probes;
	struct hotspot_recompiler *recompiler; // May be NULL.

	struct hotspot_vm vm;
	struct hotspot_threads threads;
	struct hotspot_virtual_threads virtual;
	struct hotspot_sampled_code sampled_code;
	struct hotspot_pauses *pauses; // NULL until the JVM has started.
	struct hotspot_cache_space cache_space;
	struct hotspot_allocation allocation;
	struct hotspot_deopts deopts;
	struct hotspot_refusals refusals;
};

static inline struct hotspot *hotspot_of(struct runtime *runtime)
{
	return container_of(runtime, struct hotspot, runtime);
}

/** Where libjvm has the function or variable of this mangled name, or 0. */
static inline uint64_t hotspot_address_of(const struct hotspot *jvm, const char *name)
{
	struct symbol symbol;
	return image_find_symbol(jvm->libjvm, name, true, &symbol) ? jvm->bias + symbol.elf_vaddr : 0;
}
