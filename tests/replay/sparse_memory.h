/* The bytes of an address space that are known. All zeroes knows none. */
#pragma once

#include "base/map.h"

struct sparse_memory {
	struct map blocks;
};

/** False unless all of them are known. */
bool sparse_memory_read(const struct sparse_memory *memory, uint64_t remote_addr, void *bytes, size_t size);

/** With NULL for @p bytes, it forgets them. */
void sparse_memory_write(struct sparse_memory *memory, uint64_t remote_addr, const void *bytes, size_t size);
void sparse_memory_deinit(struct sparse_memory *memory);
