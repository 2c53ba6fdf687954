/* The names of functions. PHP frees them after each request, and gives their addresses to others. */
#pragma once

#include "base/map.h"
#include "runtime/vm/php/layout.h"

/* All zeroes is an empty one. */
struct php_functions {
	struct map by_stamp;
};

/** A hash of all that the function at @p remote_addr is named by, or 0 if there is none. */
uint64_t php_function_stamp(const struct php_vm *vm, uint64_t remote_addr);

/** @return Borrowed until the next call, or NULL. */
struct function *php_function_find(struct php_functions *functions, const struct php_vm *vm,
				   uint64_t remote_addr, uint64_t stamp);
void php_functions_deinit(struct php_functions *functions);

/** Whether it is the tracing JIT that compiles this function, if any does. */
bool php_function_is_traced(const struct php_vm *vm, uint64_t remote_addr);
