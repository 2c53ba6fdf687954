/*
 * What a reader has found at ranges of addresses that the target may reuse. Ranges never overlap: a new one
 * displaces all that it touches. All zeroes but the destructor is an empty one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct cached_range {
	uint64_t start, end;
	void *item;
};

struct range_cache {
	void (*destroy)(void *item);
	VEC(struct cached_range) ranges; // By address.
	struct cached_range *recent; // Copies of those last found, by a hash of the address. May be NULL.
	VEC(void *) displaced; // A walk may still be using them.
};

/** The item whose range holds @p remote_addr, or NULL. */
void *range_cache_find(const struct range_cache *cache, uint64_t remote_addr);

/** Takes the item over. */
void range_cache_insert(struct range_cache *cache, struct cached_range range);
void range_cache_drop_displaced(struct range_cache *cache);

/** Destroys the items for which @p is_idle holds. */
void range_cache_expire(struct range_cache *cache, bool (*is_idle)(const void *item, uint64_t time_ns),
			uint64_t time_ns);
void range_cache_deinit(struct range_cache *cache);
