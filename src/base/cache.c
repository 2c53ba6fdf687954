#include "base/cache.h"

#include <stdlib.h>

const struct cache_policy cache_of_values = { CACHE_IDLE_NS };
const struct cache_policy cache_of_costly_values = { CACHE_LONG_IDLE_NS };
const struct cache_policy cache_of_blocks = { CACHE_IDLE_NS, free };

struct map_entry *cache_find_older_(struct cache *cache, uint64_t key)
{
	const struct map_entry *old = map_find(&cache->older, key);
	if (!old)
		return NULL;
	struct map_entry *entry = map_insert(&cache->recent, key);
	*entry = *old;
	map_remove(&cache->older, key);
	return entry;
}

void *cache_remove(struct cache *cache, uint64_t key)
{
	return map_remove(&cache->recent, key) ?: map_remove(&cache->older, key);
}

static void drop(const struct cache_policy *policy, const struct map_entry *entry)
{
	if (policy->drop && entry->pointer)
		policy->drop(entry->pointer);
}

void cache_age_(struct cache *cache, const struct cache_policy *policy, uint64_t now_ns)
{
	map_for_each(entry, &cache->older) {
		if (policy->is_needed && entry->pointer && policy->is_needed(entry->pointer))
			*map_insert(&cache->recent, map_key(entry)) = *entry;
		else
			drop(policy, entry);
	}
	map_deinit(&cache->older);
	*cache = (struct cache){ .older = cache->recent, .aged_ns = now_ns };
}

void cache_drop_unneeded(struct cache *cache, const struct cache_policy *policy)
{
	for (int half = 0; half < 2; half++)
		cache_age_(cache, policy, cache->aged_ns);
}

static void empty(struct map *half, const struct cache_policy *policy)
{
	map_for_each(entry, half)
		drop(policy, entry);
	map_deinit(half);
}

void cache_clear(struct cache *cache, const struct cache_policy *policy)
{
	empty(&cache->older, policy);
	empty(&cache->recent, policy);
}
