#include "code/range_cache.h"

static size_t first_ending_after(const struct range_cache *cache, uint64_t remote_addr)
{
	return vec_partition_point(&cache->ranges, range, range->end <= remote_addr);
}

void *range_cache_find(const struct range_cache *cache, uint64_t remote_addr)
{
	size_t at = first_ending_after(cache, remote_addr);
	bool found = at < cache->ranges.count && cache->ranges.items[at].start <= remote_addr;
	return found ? cache->ranges.items[at].item : NULL;
}

void range_cache_insert(struct range_cache *cache, struct cached_range range)
{
	size_t first = first_ending_after(cache, range.start), end = first;
	for (; end < cache->ranges.count && cache->ranges.items[end].start < range.end; end++)
		vec_push(&cache->displaced, cache->ranges.items[end].item);
	*vec_splice(&cache->ranges, first, end - first, 1) = range;
}

void range_cache_drop_displaced(struct range_cache *cache)
{
	vec_for_each(item, &cache->displaced)
		cache->destroy(*item);
	cache->displaced.count = 0;
}

void range_cache_expire(struct range_cache *cache, bool (*is_idle)(const void *item, uint64_t time_ns),
			uint64_t time_ns)
{
	size_t kept = 0;
	vec_for_each(range, &cache->ranges) {
		if (is_idle(range->item, time_ns))
			cache->destroy(range->item);
		else
			cache->ranges.items[kept++] = *range;
	}
	cache->ranges.count = kept;
}

void range_cache_deinit(struct range_cache *cache)
{
	range_cache_drop_displaced(cache);
	vec_for_each(range, &cache->ranges)
		cache->destroy(range->item);
	vec_free(&cache->ranges);
	vec_free(&cache->displaced);
}
