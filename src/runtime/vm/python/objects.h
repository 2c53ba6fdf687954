/*
 * Reads code objects. Their addresses are reused, and so are those of their strings, so a function is known
 * only by what its code object says at the sample.
 */
#pragma once

#include "base/map.h"
#include "runtime/vm/python/layout.h"

struct python_functions {
	struct map by_content;
	uint64_t code_type; // The address of PyCode_Type, once an object has shown it.
};

/** @return NULL if @p code is no code object. The function is borrowed, until the next call. */
struct function *python_function(struct python_functions *functions, const struct python_vm *vm,
				 uint64_t code);
void python_functions_deinit(struct python_functions *functions);

/** The line of the instruction that is @p offset bytes into the bytecode of @p code, or 0. */
uint32_t python_line(const struct python_vm *vm, uint64_t code, uint64_t offset);
