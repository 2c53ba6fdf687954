/*
 * Gives each distinct byte string a number, counting from 0, and keeps a copy that never moves.
 * A struct can be the key if it has no padding. All zeroes is an empty table.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct interned {
	const char *bytes; // Aligned to 8, and followed by a NUL.
	size_t size;
};

struct intern_table {
	VEC(struct interned) keys;
	struct map id_by_hash;
	VEC(char *) blocks;
	char *room;
	size_t room_size;
};

/** @param added_out If not NULL, set to whether the key is new. */
uint32_t intern(struct intern_table *table, const void *bytes, size_t size, bool *added_out);
void intern_table_deinit(struct intern_table *table);

static inline uint32_t intern_string(struct intern_table *table, const char *text)
{
	return intern(table, text, strlen(text), NULL);
}

static inline const char *intern_get(const struct intern_table *table, uint32_t id)
{
	return table->keys.items[id].bytes;
}

/** The table's own copy of @p text: equal strings give equal pointers. */
static inline const char *intern_copy(struct intern_table *table, const char *text)
{
	return intern_get(table, intern_string(table, text));
}
