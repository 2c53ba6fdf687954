/*
 * Allocation that does not fail. Counts from untrusted input are capped before they get here, so
 * running out is the machine's state, and aborting then loses no more than a second of a recording.
 */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t max_length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF(1, 0);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

static inline void free_guarded(void *pointer_to_pointer)
{
	void *block;
	__builtin_memcpy(&block, pointer_to_pointer, sizeof(block));
	free(block);
}

/* Marks a pointer that is freed when it leaves scope. */
#define AUTO_FREE CLEANUP(free_guarded)
