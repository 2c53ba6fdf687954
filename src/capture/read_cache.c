#include "capture/read_cache.h"

#include <limits.h>

#include "base/buffer.h"
#include "base/cache.h"
#include "os/task.h"

enum {
	BLOCK_SIZE = 1024,
	READ_AHEAD_SIZE = 4096, // It never crosses a page.
	MAX_BLOCKS = 16384,
	MAX_REPEATED_BLOCKS = 48, // Of more than these, too many are not needed again.
	MAX_BLOCKS_OF_STAMP = 12,
	MAX_STAMPS = 1 << 14,
};

struct block {
	uint64_t remote_addr;
	bool readable, used;
};

struct stamp {
	uint64_t value, capture; // The number of the capture that computed it.
	size_t block_count;
	uint64_t blocks[MAX_BLOCKS_OF_STAMP];
};

struct read_cache {
	struct memory_source source, bypass_source, *saved;
	struct memory *memory, *bypass;
	uint64_t capture, deadline_ns;
	pid_t tid;

	VEC(struct block) blocks;
	size_t fetched; // The blocks after these wait for the next fetch.
	struct buffer bytes;
	struct map number_by_address; // From 1.
	VEC(struct iovec) ranges;

	struct cache stamps; // By key.
	struct stamp *computing;
};

static size_t want_block(struct read_cache *cache, uint64_t remote_addr)
{
	struct map_entry *entry = map_insert(&cache->number_by_address, remote_addr);
	if (!entry->value) {
		vec_push(&cache->blocks, (struct block){ remote_addr });
		entry->value = cache->blocks.count;
	}
	return entry->value - 1;
}

static void list_ranges(struct read_cache *cache)
{
	cache->ranges.count = 0;
	for (size_t i = cache->fetched; i < cache->blocks.count && cache->ranges.count < IOV_MAX; i++) {
		uint64_t start = cache->blocks.items[i].remote_addr;
		if (i > cache->fetched && start == cache->blocks.items[i - 1].remote_addr + BLOCK_SIZE)
			vec_last(&cache->ranges)->iov_len += BLOCK_SIZE;
		else
			vec_push(&cache->ranges, (struct iovec){ (void *)(uintptr_t)start, BLOCK_SIZE });
	}
}

/* A call ends at the first block that is not mapped, so the next one begins after that. */
static void fetch_up_to(struct read_cache *cache, size_t index)
{
	vec_reserve(&cache->bytes, cache->blocks.count * BLOCK_SIZE);
	while (cache->fetched <= index && !(cache->source.is_late = clock_now_ns() > cache->deadline_ns)) {
		list_ranges(cache);
		size_t size = task_read_ranges(cache->tid, cache->ranges.items, cache->ranges.count,
					       cache->bytes.items + cache->fetched * BLOCK_SIZE);
		for (size_t i = 0; i < size / BLOCK_SIZE; i++)
			cache->blocks.items[cache->fetched++].readable = true;
		cache->fetched += size < BLOCK_SIZE;
	}
}

static void note_for_stamp(struct stamp *stamp, uint64_t block_addr)
{
	for (size_t i = 0; i < stamp->block_count; i++) {
		if (stamp->blocks[i] == block_addr)
			return;
	}
	if (stamp->block_count < MAX_BLOCKS_OF_STAMP)
		stamp->blocks[stamp->block_count++] = block_addr;
}

static const uint8_t *get_block(struct read_cache *cache, uint64_t remote_addr)
{
	const struct map_entry *known = map_find(&cache->number_by_address, remote_addr);
	if (!known && cache->blocks.count >= MAX_BLOCKS)
		cache->source.is_late = true;
	if (cache->source.is_late || remote_addr < READ_AHEAD_SIZE)
		return NULL;
	size_t index = known ? known->value - 1 : SIZE_MAX;
	for (size_t at = 0; !known && at < READ_AHEAD_SIZE; at += BLOCK_SIZE) {
		size_t neighbour = want_block(cache, remote_addr - remote_addr % READ_AHEAD_SIZE + at);
		index = at == remote_addr % READ_AHEAD_SIZE ? neighbour : index;
	}
	if (index >= cache->fetched)
		fetch_up_to(cache, index);
	if (!cache->blocks.items[index].readable)
		return NULL;
	cache->blocks.items[index].used = true;
	if (cache->computing)
		note_for_stamp(cache->computing, remote_addr);
	return cache->bytes.items + index * BLOCK_SIZE;
}

static bool read_afresh(struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	const struct read_cache *cache = container_of(source, struct read_cache, bypass_source);
	return task_read_memory(cache->tid, remote_addr, bytes, size) == size;
}

static bool read_live(struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	struct read_cache *cache = container_of(source, struct read_cache, source);
	for (size_t done = 0, part; done < size; done += part) {
		size_t within = (remote_addr + done) % BLOCK_SIZE;
		if (cache->blocks.count >= MAX_BLOCKS && cache->deadline_ns == UINT64_MAX)
			return read_afresh(&cache->bypass_source, remote_addr, bytes, size);
		const uint8_t *block = get_block(cache, remote_addr + done - within);
		if (!block)
			return false;
		part = MIN(size - done, BLOCK_SIZE - within);
		memcpy((uint8_t *)bytes + done, block + within, part);
	}
	return true;
}

struct read_cache *read_cache_create(struct memory_source *saved)
{
	struct read_cache *cache = NEW(struct read_cache);
	cache->source.read = read_live;
	cache->bypass_source.read = read_afresh;
	cache->saved = saved;
	cache->memory = memory_from_source(saved ?: &cache->source);
	cache->bypass = memory_from_source(saved ?: &cache->bypass_source);
	return cache;
}

void read_cache_destroy(struct read_cache *cache)
{
	cache_clear(&cache->stamps, &cache_of_blocks);
	memory_destroy(cache->memory);
	memory_destroy(cache->bypass);
	vec_free(&cache->blocks);
	vec_free(&cache->ranges);
	buffer_deinit(&cache->bytes);
	map_deinit(&cache->number_by_address);
	free(cache);
}

struct memory *read_cache_begin(struct read_cache *cache, pid_t tid, uint64_t deadline_ns)
{
	uint64_t used[MAX_REPEATED_BLOCKS];
	size_t count = 0;
	vec_for_each(block, &cache->blocks) {
		if (block->used && count++ < ARRAY_SIZE(used))
			used[count - 1] = block->remote_addr;
		map_remove(&cache->number_by_address, block->remote_addr);
	}
	cache->blocks.count = cache->fetched = 0;
	for (size_t i = 0; i < count && count <= ARRAY_SIZE(used); i++)
		want_block(cache, used[i]);

	if (cache_count(&cache->stamps) > MAX_STAMPS)
		cache_clear(&cache->stamps, &cache_of_blocks);
	cache->capture++;
	cache->tid = tid;
	cache->deadline_ns = deadline_ns;
	cache->source.is_late = false;
	return cache->memory;
}

void read_cache_expire(struct read_cache *cache, uint64_t now_ns)
{
	cache_expire(&cache->stamps, &cache_of_blocks, now_ns);
}

void read_cache_forget(struct read_cache *cache)
{
	vec_for_each(block, &cache->blocks)
		block->readable = false;
	cache->fetched = 0;
}

struct memory *read_cache_bypass(struct read_cache *cache)
{
	return cache->bypass;
}

size_t read_cache_copy(struct read_cache *cache, uint64_t remote_addr, void *bytes, size_t size)
{
	if (cache->saved || size <= READ_AHEAD_SIZE)
		return memory_read(cache->memory, remote_addr, bytes, size) ? size : 0;
	return task_read_memory(cache->tid, remote_addr, bytes, size);
}

void read_cache_expect_stamp(struct read_cache *cache, uint64_t key)
{
	const struct stamp *stamp = cache_get(&cache->stamps, key);
	for (size_t i = 0; stamp && i < stamp->block_count && cache->blocks.count < MAX_BLOCKS; i++)
		want_block(cache, stamp->blocks[i]);
}

uint64_t read_cache_stamp(struct read_cache *cache, uint64_t key,
			  uint64_t (*compute)(void *reader, const void *frame), void *reader,
			  const void *frame)
{
	struct map_entry *entry = cache_insert(&cache->stamps, key);
	struct stamp *stamp = entry->pointer = entry->pointer ?: NEW(struct stamp);
	if (stamp->capture == cache->capture)
		return stamp->value;
	stamp->capture = cache->capture;
	stamp->block_count = 0;
	cache->computing = stamp;
	stamp->value = compute(reader, frame);
	cache->computing = NULL;
	return stamp->value;
}
