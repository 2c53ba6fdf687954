#include "base/packed.h"

/* One load of 64 bits holds a value of up to this many, wherever in a byte it begins. */
enum { MAX_UNALIGNED_WIDTH = 57 };

static struct packed_block pack(const uint64_t *values)
{
	uint64_t least = values[0], greatest = least;
	if (memcmp(values, values + 1, (PACKED_BLOCK_ROWS - 1) * sizeof(*values)) == 0)
		return (struct packed_block){ least };
	for (size_t i = 0; i < PACKED_BLOCK_ROWS; i++) {
		least = MIN(least, values[i]);
		greatest = MAX(greatest, values[i]);
	}
	unsigned width = 64 - (unsigned)__builtin_clzll(greatest - least);
	if (width > MAX_UNALIGNED_WIDTH)
		width = 64;

	// The spare word is for the load of the last value.
	uint64_t *words = xmalloc(PACKED_BLOCK_ROWS * width / 8 + sizeof(*words)), *next = words;
	uint64_t word = 0;
	unsigned filled = 0;
	for (size_t i = 0; i < PACKED_BLOCK_ROWS; i++) {
		uint64_t excess = values[i] - least;
		word |= excess << filled;
		filled += width;
		if (filled >= 64) {
			*next++ = htole64(word);
			filled -= 64;
			word = filled ? excess >> (width - filled) : 0;
		}
	}
	*next = 0;
	return (struct packed_block){ least, (uint8_t *)words, width };
}

static void put(struct packed_column *column, size_t row, uint64_t value)
{
	if (!column->rest)
		column->rest = xcalloc(PACKED_BLOCK_ROWS, sizeof(*column->rest));
	column->rest[row % PACKED_BLOCK_ROWS] = value;
	if ((row + 1) % PACKED_BLOCK_ROWS == 0)
		vec_push(&column->blocks, pack(column->rest));
}

void packed_push_row(struct packed_table *table, const uint64_t *cells, size_t count)
{
	size_t row = table->count++, at = row % PACKED_BLOCK_ROWS;
	if (at && at < PACKED_BLOCK_ROWS - 1) {
		for (size_t i = 0; i < count; i++)
			table->columns[i].rest[at] = cells[i];
		return;
	}
	for (size_t i = 0; i < count; i++)
		put(&table->columns[i], row, cells[i]);
}

static void column_deinit(struct packed_column *column)
{
	vec_for_each(block, &column->blocks)
		free(block->bits);
	vec_free(&column->blocks);
	free(TAKE(column->rest));
}

void packed_deinit(struct packed_table *table)
{
	for (unsigned i = 0; i < PACKED_MAX_COLUMNS; i++)
		column_deinit(&table->columns[i]);
	table->count = 0;
}

static size_t count_set(const bool *flags, size_t count)
{
	size_t set = 0;
	for (size_t i = 0; i < count; i++)
		set += flags[i];
	return set;
}

static struct packed_column select_in_column(const struct packed_table *table, unsigned column,
					     const bool *flags)
{
	struct packed_column selected = { .rest = xcalloc(PACKED_BLOCK_ROWS, sizeof(*selected.rest)) };
	for (size_t row = 0, filled = 0; row < table->count; row++) {
		selected.rest[filled] = packed_get(table, row, column);
		filled += flags[row];
		if (filled == PACKED_BLOCK_ROWS) {
			vec_push(&selected.blocks, pack(selected.rest));
			filled = 0;
		}
	}
	return selected;
}

void packed_keep(struct packed_table *table, const bool *flags)
{
	size_t kept = count_set(flags, table->count);
	if (kept == table->count)
		return;
	for (unsigned i = 0; i < PACKED_MAX_COLUMNS && table->columns[i].rest; i++) {
		struct packed_column selected = select_in_column(table, i, flags);
		column_deinit(&table->columns[i]);
		table->columns[i] = selected;
	}
	table->count = kept;
}

void packed_swap_column(struct packed_table *table, unsigned column, struct packed_table *single)
{
	struct packed_column old = table->columns[column];
	table->columns[column] = single->columns[0];
	single->columns[0] = old;
}

void packed_forget_block(struct packed_table *table, size_t row)
{
	size_t block = row / PACKED_BLOCK_ROWS;
	for (struct packed_column *column = table->columns; column < table->columns + PACKED_MAX_COLUMNS;
	     column++) {
		if (block < column->blocks.count) {
			free(column->blocks.items[block].bits);
			column->blocks.items[block] = (struct packed_block){ 0 };
		}
	}
}
