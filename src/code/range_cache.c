#include "code/range_cache.h"

/* A binary search of so many ranges misses the CPU's cache several times, and each frame takes a few. */
enum { MANY_RANGES = 64, RECENT_COUNT = 1021, RECENT_STRIDE = 256 };

static size_t first_ending_after(const struct range_cache *cache, uint64_t remote_addr)
{
	return vec_partition_point(&cache->ranges, range, range->end <= remote_addr);
}

static struct cached_range search(const struct range_cache *cache, uint64_t remote_addr)
{
	size_t at = first_ending_after(cache, remote_addr);
	bool found = at < cache->ranges.count && cache->ranges.items[at].start <= remote_addr;
	return found ? cache->ranges.items[at] : (struct cached_range){ 0 };
}

void *range_cache_find(const struct range_cache *cache, uint64_t remote_addr)
{
	if (!cache->recent)
		return search(cache, remote_addr).item;
	struct cached_range *recent = &cache->recent[remote_addr / RECENT_STRIDE % RECENT_COUNT];
	if (remote_addr < recent->start || remote_addr >= recent->end)
		*recent = search(cache, remote_addr);
	return recent->item;
}

static void forget_recent(struct range_cache *cache)
{
	if (cache->recent)
		memset(cache->recent, 0, RECENT_COUNT * sizeof(*cache->recent));
}

void range_cache_insert(struct range_cache *cache, struct cached_range range)
{
	size_t first = first_ending_after(cache, range.start), end = first;
	for (; end < cache->ranges.count && cache->ranges.items[end].start < range.end; end++)
		vec_push(&cache->displaced, cache->ranges.items[end].item);
	*vec_splice(&cache->ranges, first, end - first, 1) = range;
	if (end > first)
		forget_recent(cache);
	if (!cache->recent && cache->ranges.count >= MANY_RANGES)
		cache->recent = xcalloc(RECENT_COUNT, sizeof(*cache->recent));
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
	if (kept < cache->ranges.count)
		forget_recent(cache);
	cache->ranges.count = kept;
}

void range_cache_deinit(struct range_cache *cache)
{
	range_cache_drop_displaced(cache);
	vec_for_each(range, &cache->ranges)
		cache->destroy(range->item);
	vec_free(&cache->ranges);
	vec_free(&cache->displaced);
	free(TAKE(cache->recent));
}
