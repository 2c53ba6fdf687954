/*
 * A map that forgets what is not used, for things that can be worked out again. Its size follows what was
 * sampled lately, and not how long a recording has run. All zeroes is an empty one.
 */
#pragma once

#include "base/clock.h"
#include "base/map.h"

/* Entries carry no time, so that a hit costs what it does in a map: a use moves one to the recent half. */
struct cache {
	struct map recent, older;
	uint64_t aged_ns;
};

#define CACHE_IDLE_NS (30 * NS_PER_S)
#define CACHE_LONG_IDLE_NS (120 * NS_PER_S) // For what costs much to make again.

/* Neither function is given NULL, and neither may use the cache. */
struct cache_policy {
	uint64_t idle_ns; // An entry goes between one and two such spans after its last use.
	void (*drop)(void *pointer); // NULL if entries own nothing.
	bool (*is_needed)(const void *pointer); // Keeps an idle entry for another span. May be NULL.
};

/* For entries that own nothing, and for those that are one block of the heap. */
extern const struct cache_policy cache_of_values, cache_of_costly_values, cache_of_blocks;

struct map_entry *cache_find_older_(struct cache *cache, uint64_t key);
void cache_age_(struct cache *cache, const struct cache_policy *policy, uint64_t now_ns);

/** Counts as a use. @return The entry, valid until the next call of any kind, or NULL. */
static inline struct map_entry *cache_find(struct cache *cache, uint64_t key)
{
	return map_find(&cache->recent, key) ?: cache_find_older_(cache, key);
}

/** Likewise; a new entry holds zero. */
static inline struct map_entry *cache_insert(struct cache *cache, uint64_t key)
{
	return cache_find(cache, key) ?: map_insert(&cache->recent, key);
}

static inline void *cache_get(struct cache *cache, uint64_t key)
{
	const struct map_entry *entry = cache_find(cache, key);
	return entry ? entry->pointer : NULL;
}

/** @return The pointer that @p key held, or NULL. */
void *cache_remove(struct cache *cache, uint64_t key);

static inline size_t cache_count(const struct cache *cache)
{
	return cache->recent.count + cache->older.count;
}

/**
 * Call it often, where nothing is borrowed from the cache. The times need not be in order.
 * @return Whether it may have forgotten some. All that is left is then in the older half.
 */
static inline bool cache_expire(struct cache *cache, const struct cache_policy *policy, uint64_t now_ns)
{
	bool is_due = now_ns >= cache->aged_ns + policy->idle_ns;
	if (is_due)
		cache_age_(cache, policy, now_ns);
	return is_due;
}

/** Forgets all but what the policy needs, however lately it was used. */
void cache_drop_unneeded(struct cache *cache, const struct cache_policy *policy);

/** Forgets all, needed or not, and leaves an empty cache. */
void cache_clear(struct cache *cache, const struct cache_policy *policy);
