/*
 * Before 3.11 only a function knows its qualified name, and a frame leads only to the function's code. But
 * the function is on its caller's stack, or in the class of its first argument.
 */
#pragma once

#include "base/cache.h"
#include "runtime/vm/python/frames.h"

/* All zeroes is a fresh one. */
struct python_qualifier {
	struct cache functions; // By code: the last function that had it, which may have been freed since.
	struct cache vain_searches; // By code: their number.
	uint64_t function_type, cell_type;
};

/**
 * Replaces @p name, which is that of the frame's code, if the qualified one can be found.
 * @param stamp Tells the code from others that had its address.
 */
void python_qualify_name(struct python_qualifier *qualifier, const struct python_vm *vm,
			 const struct python_frame *frame, uint64_t stamp, char **name);
void python_qualifier_expire(struct python_qualifier *qualifier, uint64_t now_ns);
void python_qualifier_deinit(struct python_qualifier *qualifier);
