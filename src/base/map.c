#include "base/map.h"

#include <string.h>

#include "base/alloc.h"

static uint64_t stored_key(uint64_t key)
{
	return MIN(key, MAP_KEY_MAX) + 1;
}

static size_t home_slot(const struct map *map, uint64_t stored)
{
	__uint128_t product = (__uint128_t)stored * 0x9e3779b97f4a7c15;
	uint64_t mixed = ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xbf58476d1ce4e5b9;
	return (mixed >> 32) & (map->capacity - 1);
}

/* The key's slot, or the free one where it would go. */
static struct map_entry *probe(const struct map *map, uint64_t stored)
{
	size_t at = home_slot(map, stored);
	while (map->slots[at].key_plus_one && map->slots[at].key_plus_one != stored)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	struct map_entry *entry = probe(map, stored_key(key));
	return entry->key_plus_one ? entry : NULL;
}

static void grow(struct map *map)
{
	struct map old = *map;
	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->slots = xcalloc(map->capacity, sizeof(*map->slots));
	map_for_each(entry, &old)
		*probe(map, entry->key_plus_one) = *entry;
	free(old.slots);
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
	if (map->count * 4 >= map->capacity * 3)
		grow(map);
	struct map_entry *entry = probe(map, stored_key(key));
	map->count += !entry->key_plus_one;
	entry->key_plus_one = stored_key(key);
	return entry;
}

void *map_remove(struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);
	if (!entry)
		return NULL;
	void *pointer = entry->pointer;

	// Pull later entries of the run back into the hole, so that no probe stops short.
	size_t mask = map->capacity - 1, hole = (size_t)(entry - map->slots);
	for (size_t at = (hole + 1) & mask; map->slots[at].key_plus_one; at = (at + 1) & mask) {
		size_t home = home_slot(map, map->slots[at].key_plus_one);
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole] = (struct map_entry){ 0 };
	map->count--;
	return pointer;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->slots, 0, map->capacity * sizeof(*map->slots));
	map->count = 0;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
