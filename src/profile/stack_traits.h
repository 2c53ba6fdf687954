/* What a stack is doing, as far as the names of its frames tell. */
#pragma once

#include "profile/profile.h"

enum runtime_family { RUNTIME_OTHER, RUNTIME_HOTSPOT, RUNTIME_V8, RUNTIME_PYTHON, RUNTIME_RUBY };

static inline bool runtime_has_jit(enum runtime_family runtime)
{
	return runtime == RUNTIME_HOTSPOT || runtime == RUNTIME_V8;
}

/* What a runtime does besides running the program. */
enum runtime_work {
	WORK_NONE,
	WORK_GC,
	WORK_SAFEPOINT, // HotSpot's VM thread, unless it is seen to collect.
	WORK_COMPILE,
	WORK_DEOPT,
	WORK_DISPATCH, // A call finds its target in a table.
	WORK_MEGAMORPHIC, // A property is found in a table.
	WORK_INLINE_CACHE, // Any other stub for a property; only a marker can tell that it is megamorphic.
};

struct stack_traits {
	uint32_t managed; // The stack up to its innermost frame of the language, or PROFILE_NONE.
	uint8_t work; // Of the frames inside the managed one.
	uint8_t runtime;
	bool is_page_fault;
};

/** One for each of the profile's stacks. The caller frees them. */
struct stack_traits *stack_traits_of(const struct profile *profile);
