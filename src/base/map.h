/* A hash table from 64-bit keys to integers or pointers. All zeroes is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The one key that cannot be told from MAP_KEY_MAX, since it marks free slots. */
#define MAP_KEY_MAX (UINT64_MAX - 1)

struct map_entry {
	uint64_t key_plus_one; // Zero in a free slot.
	union {
		uint64_t value;
		void *pointer;
	};
};

struct map {
	struct map_entry *slots;
	size_t count, capacity;
};

/** @return The entry, valid until the map changes, or NULL. */
struct map_entry *map_find(const struct map *map, uint64_t key);

/** @return The entry of @p key; a new one holds zero. */
struct map_entry *map_insert(struct map *map, uint64_t key);

/** @return The pointer that @p key held, or NULL. */
void *map_remove(struct map *map, uint64_t key);

void map_clear(struct map *map);
void map_deinit(struct map *map);

static inline uint64_t map_key(const struct map_entry *entry)
{
	return entry->key_plus_one - 1;
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	const struct map_entry *entry = map_find(map, key);
	return entry ? entry->pointer : NULL;
}

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* Declares @p entry as each entry in turn. The map must not change meanwhile. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define map_for_each(entry, map) \
	for (struct map_entry *entry = (map)->slots; entry && entry < (map)->slots + (map)->capacity; \
	     entry++) \
		if (!entry->key_plus_one) { \
		} else
/* NOLINTEND(bugprone-macro-parentheses) */
