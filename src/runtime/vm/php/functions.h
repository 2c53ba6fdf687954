/* The names of functions. PHP frees them after each request, and gives their addresses to others. */
#pragma once

#include "base/cache.h"
#include "runtime/vm/php/layout.h"

/* All zeroes is an empty one. */
struct php_functions {
	struct cache by_stamp;
};

/** A hash of all that the function at @p remote_addr is named by, or 0 if there is none. */
uint64_t php_function_stamp(const struct php_vm *vm, uint64_t remote_addr);

/** @return Borrowed until the next call, or NULL. */
struct function *php_function_find(struct php_functions *functions, const struct php_vm *vm,
				   uint64_t remote_addr, uint64_t stamp);

/** Forgets what has not been sampled for a while. */
void php_functions_expire(struct php_functions *functions, uint64_t now_ns);
void php_functions_deinit(struct php_functions *functions);

/** Whether it is the tracing JIT that compiles this function, if any does. */
bool php_function_is_traced(const struct php_vm *vm, uint64_t remote_addr);
