/*
 * Optimized code gives up by calling the deoptimizer from one of the exits at its end. The reason and the
 * source position of each exit are among the code's relocations, if the compiler was asked for positions.
 */
#pragma once

#include "runtime/vm/v8/heap.h"

struct v8_deopt_exit {
	uint32_t offset; // In the instructions.
	uint8_t reason;
	uint64_t position; // As in a position table.
};

/** The last exit that the optimized Code @p object describes before @p offset. */
bool v8_deopt_exit_before(const struct v8_heap *heap, uint64_t object, uint32_t offset,
			  struct v8_deopt_exit *exit_out);
