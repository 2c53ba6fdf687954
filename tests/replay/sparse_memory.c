#include "sparse_memory.h"

#include <string.h>

#include "base/alloc.h"

enum { BLOCK_SIZE = 256 };

struct block {
	uint8_t bytes[BLOCK_SIZE];
	bool known[BLOCK_SIZE];
};

bool sparse_memory_read(const struct sparse_memory *memory, uint64_t remote_addr, void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t within = (remote_addr + done) % BLOCK_SIZE;
		part = MIN(size - done, BLOCK_SIZE - within);
		const struct block *block = map_get(&memory->blocks, (remote_addr + done) / BLOCK_SIZE);
		if (!block || memchr(block->known + within, false, part))
			return false;
		memcpy((uint8_t *)bytes + done, block->bytes + within, part);
	}
	return true;
}

void sparse_memory_write(struct sparse_memory *memory, uint64_t remote_addr, const void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t within = (remote_addr + done) % BLOCK_SIZE;
		part = MIN(size - done, BLOCK_SIZE - within);
		struct map_entry *entry = map_insert(&memory->blocks, (remote_addr + done) / BLOCK_SIZE);
		struct block *block = entry->pointer = entry->pointer ?: NEW(struct block);
		memset(block->known + within, bytes != NULL, part);
		if (bytes)
			memcpy(block->bytes + within, (const uint8_t *)bytes + done, part);
	}
}

void sparse_memory_deinit(struct sparse_memory *memory)
{
	map_for_each(entry, &memory->blocks)
		free(entry->pointer);
	map_deinit(&memory->blocks);
}
