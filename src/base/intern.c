#include "base/intern.h"

#include "base/hash.h"

enum { BLOCK_SIZE = 32 * 1024 };

static const char *keep(struct intern_table *table, const void *bytes, size_t size)
{
	size_t padded = (size + 8) & ~(size_t)7;
	if (padded > table->room_size) {
		table->room_size = MAX(padded, BLOCK_SIZE);
		table->room = xmalloc(table->room_size);
		vec_push(&table->blocks, table->room);
	}
	char *copy = table->room;
	table->room += padded;
	table->room_size -= padded;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

uint32_t intern(struct intern_table *table, const void *bytes, size_t size, bool *added_out)
{
	struct map_entry *entry;

	// Keys with one hash take the following numbers.
	for (uint64_t hash = hash_bytes(bytes, size, 0);; hash++) {
		entry = map_insert(&table->id_by_hash, hash);
		if (!entry->value)
			break;
		const struct interned *key = &table->keys.items[entry->value - 1];
		if (key->size == size && (!size || memcmp(key->bytes, bytes, size) == 0))
			break;
	}
	if (added_out)
		*added_out = !entry->value;
	if (!entry->value) {
		vec_push(&table->keys, (struct interned){ keep(table, bytes, size), size });
		entry->value = table->keys.count;
	}
	return (uint32_t)entry->value - 1;
}

void intern_table_deinit(struct intern_table *table)
{
	vec_for_each(block, &table->blocks)
		free(*block);
	vec_free(&table->blocks);
	vec_free(&table->keys);
	map_deinit(&table->id_by_hash);
	*table = (struct intern_table){ 0 };
}
