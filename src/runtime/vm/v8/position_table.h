/* How V8 encodes the source positions of code. */
#pragma once

#include "base/cursor.h"

/* A position packs these, each plus one, above a bit that marks a position in C++ or Torque. */
static inline int32_t position_offset(uint64_t position)
{
	return position & 1 ? -1 : (int32_t)(position >> 1 & 0x3fffffff) - 1;
}

static inline int32_t position_inlining(uint64_t position)
{
	return (int32_t)(position >> 31 & 0xffff) - 1;
}

static inline uint64_t position_of_source(int32_t offset, int32_t inlining)
{
	return (((uint64_t)offset + 1) & 0x3fffffff) << 1 | (((uint64_t)inlining + 1) & 0xffff) << 31;
}

/* Each entry is a pair of differences from the one before. */
struct position_table {
	struct cursor cursor;
	int flag_bits;
	int64_t code_offset;
	uint64_t position;
};

static inline bool next_position(struct position_table *table)
{
	table->code_offset += (uint32_t)(cursor_varint(&table->cursor) >> table->flag_bits);
	table->position += (uint64_t)cursor_zigzag(&table->cursor);
	return !table->cursor.overrun && table->code_offset <= INT32_MAX;
}
