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

/* One byte, since there may be tens of millions. */
struct stack_traits {
	uint8_t work : 3; // Of the frames inside the innermost one of the language.
	uint8_t runtime : 3;
	bool is_page_fault : 1;
	bool in_language : 1; // Generated code is the language's even if it has no name.
};

/** One for each of the profile's stacks. The caller frees them. */
struct stack_traits *stack_traits_of(const struct profile *profile);

/** Likewise, the stack up to its innermost frame of the language, or PROFILE_NONE. */
uint32_t *stacks_find_managed(const struct profile *profile);
