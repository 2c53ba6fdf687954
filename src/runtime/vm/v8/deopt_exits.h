/*
 * Optimized code gives up by calling the deoptimizer from one of the exits at its end. The reason and the
 * source position of each exit are among the code's relocations, if the compiler was asked for positions.
 */
#pragma once

#include "runtime/vm/v8/heap.h"

struct v8_deopt_exit {
	uint8_t reason;
	uint64_t position; // As in a position table.
};

/** The exit of the optimized Code @p object whose call returns to offset @p end, if that is described. */
bool v8_deopt_exit_at(const struct v8_heap *heap, uint64_t object, uint32_t end,
		      struct v8_deopt_exit *exit_out);
