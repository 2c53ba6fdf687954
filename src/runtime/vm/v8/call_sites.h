/*
 * The Maglev of V8 13.6 keeps no source positions, and by default no code of Deno's does. But a frame must be
 * ready to deoptimize while it waits for a call, and when a check fails. So for each of those there is a
 * record of the interpreted frames that the code stands for.
 */
#pragma once

#include "code/code.h"
#include "runtime/vm/v8/heap.h"

struct v8_call_site {
	uint32_t start, end; // Offsets of the call instruction.
	bool is_exit; // It is made when a check has failed, and does not return.
	unsigned depth;
	struct v8_call_frame {
		uint32_t literal; // The index of its shared in the code's literals.
		uint32_t bytecode_offset;
	} frames[CODE_MAX_INLINE_DEPTH]; // The outermost first.
};

/** Shows @p visit the calls of @p code in order, leaving out those whose records do not add up. */
void v8_visit_call_sites(const struct v8_heap *heap, uint64_t deopt_data, const struct code *code,
			 void (*visit)(void *context, const struct v8_call_site *call), void *context);
