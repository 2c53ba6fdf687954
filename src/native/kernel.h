/* The running kernel's functions. */
#pragma once

#include "base/error.h"
#include "code/code.h"

struct kernel_symbols;

/** Reads /proc/kallsyms. If that hides its addresses, every function is "[kernel]". */
struct kernel_symbols *kernel_symbols_load(void);
void kernel_symbols_destroy(struct kernel_symbols *kernel);

/** Whether they can be loaded; the error says how to allow it. */
struct error *kernel_symbols_check(void);

/**
 * The function that was around @p address at @p time_ns, which was a moment ago. It lives as long as @p
 * kernel, and does not give its address away.
 */
struct function *kernel_function_at(struct kernel_symbols *kernel, uint64_t address, uint64_t time_ns);
