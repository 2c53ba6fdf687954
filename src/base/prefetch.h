/* The recorder wakes to a cold cache, and what it reads out of order would miss that once for each line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

enum { CACHE_LINE_SIZE = 64, MAX_PREFETCH_SIZE = 8 << 10 };

/** Starts to load the bytes, or the first of them. They need not exist. */
static inline void prefetch(const void *bytes, size_t size)
{
	for (size_t at = 0; at < MIN(size, MAX_PREFETCH_SIZE); at += CACHE_LINE_SIZE)
		__builtin_prefetch((const void *)((uintptr_t)bytes + at));
}
