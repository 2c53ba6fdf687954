/* What is known about the V8 of one process. All its isolates share this. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/v8/allocation.h"
#include "runtime/vm/v8/builtins.h"
#include "runtime/vm/v8/cache.h"
#include "runtime/vm/v8/deopt.h"
#include "runtime/vm/v8/megamorphic.h"
#include "runtime/vm/v8/pauses.h"
#include "runtime/vm/v8/wasm.h"

enum v8_page_use { PAGE_FOREIGN, PAGE_WASM, PAGE_WASM_WRAPPERS };

struct v8 {
	struct runtime runtime;
	struct target *target;
	struct v8_heap heap;

	// Nothing is named until an isolate has been found, and has matched the layout.
	enum { V8_WAITING, V8_READY, V8_REFUSED } status;
	bool polled;
	unsigned mismatches;
	uint64_t next_attempt_ns;

	uint64_t script_list_slot; // Its offset in each isolate.
	VEC(struct v8_visit) visits;

	struct v8_builtins builtins;
	struct v8_cache cache;
	uint64_t swept_ns;

	struct v8_wasm wasm;
	struct function *unnamed_wasm, *wasm_wrapper;
	struct map outside_heap; // Pages of generated code that no known module owns, each to a v8_page_use.

	struct v8_pauses pauses;
	struct v8_megamorphic megamorphic;
	struct v8_allocations allocations;
	struct v8_deopts deopts;
	bool has_probes;
};

/* What one walk remembers. */
struct v8_walk {
	const struct v8_builtin *sampled; // The builtin that it began in, until the step after that.
};

static inline struct v8 *v8_of(struct runtime *runtime)
{
	return container_of(runtime, struct v8, runtime);
}

/** Tries to get ready with the help of the isolate at @p remote_addr, which may be 0. */
bool v8_meet_isolate(struct v8 *v8, uint64_t remote_addr);

/** Keeps up with the isolate, if any, that generated code with these registers runs in. */
void v8_visit_isolate(struct v8 *v8, pid_t tid, const struct regs *regs);

/** Where a search for the beginning of the code around @p remote_addr should give up. */
uint64_t v8_code_floor(const struct mapping *mapping, uint64_t remote_addr);

enum step_result v8_step(struct stepper *stepper, struct walk *walk);
