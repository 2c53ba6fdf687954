/*
 * A table of numbers that grows by rows, for those that have millions. Within a block of rows, a column takes
 * only as many bits as its values differ by, so one that rarely changes is almost free. Any cell can be read
 * at once. All zeroes is an empty table.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>

#include "base/vec.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { PACKED_BLOCK_ROWS = 256, PACKED_MAX_COLUMNS = 9 };

struct packed_block {
	uint64_t least;
	uint8_t *bits; // How much each value exceeds that.
	unsigned width;
};

struct packed_column {
	VEC(struct packed_block) blocks;
	uint64_t *rest; // The rows that do not fill a block yet. NULL in a column that is not in use.
};

struct packed_table {
	size_t count;
	struct packed_column columns[PACKED_MAX_COLUMNS];
};

void packed_deinit(struct packed_table *table);

#define AUTO_PACKED CLEANUP(packed_deinit) struct packed_table

void packed_push_row(struct packed_table *table, const uint64_t *cells, size_t count);

/* Adds a row. All those of a table have the same number of cells. */
#define packed_push(table, ...) \
	do { \
		const uint64_t cells_[] = { __VA_ARGS__ }; \
		packed_push_row(table, cells_, ARRAY_SIZE(cells_)); \
	} while (0)

static ALWAYS_INLINE uint64_t packed_get(const struct packed_table *table, size_t row, unsigned column)
{
	const struct packed_column *cells = &table->columns[column];
	if (row / PACKED_BLOCK_ROWS == cells->blocks.count)
		return cells->rest[row % PACKED_BLOCK_ROWS];
	const struct packed_block *block = &cells->blocks.items[row / PACKED_BLOCK_ROWS];
	if (!block->width)
		return block->least;
	size_t bit = row % PACKED_BLOCK_ROWS * block->width;
	uint64_t word;
	memcpy(&word, block->bits + bit / 8, sizeof(word));
	return block->least + (le64toh(word) >> bit % 8 & UINT64_MAX >> (64 - block->width));
}

/** Removes the rows whose flag is not set. */
void packed_keep(struct packed_table *table, const bool *flags);

/** Exchanges a column of @p table with the only one of @p single, which has as many rows. */
void packed_swap_column(struct packed_table *table, unsigned column, struct packed_table *single);

/** Frees the block that holds @p row. Its rows keep their place, but their values are lost. */
void packed_forget_block(struct packed_table *table, size_t row);
