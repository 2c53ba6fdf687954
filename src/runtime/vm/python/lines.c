#include "runtime/vm/python/lines.h"

enum { CODE_UNIT_SIZE = 2, RANGE_WITHOUT_LINE = -128 };

/* The forms of an entry in a table of spans. Those before the first of these stay on the same line. */
enum { FORM_SAME_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG, FORM_NO_LINE };
enum { ENTRY_START = 0x80, VARINT_MORE = 0x40, VARINT_BITS = 6 };

/* Each entry has the distance to the next line's code, and to that line. */
static uint32_t line_by_steps(struct cursor table, uint32_t line, uint64_t offset)
{
	for (uint64_t start = 0; table.left && (start += cursor_u8(&table)) <= offset;)
		line += (uint32_t)(int8_t)cursor_u8(&table);
	return line;
}

/* Each entry has the size of some code, and the distance to its line. */
static uint32_t line_by_ranges(struct cursor table, uint32_t line, uint64_t offset)
{
	for (uint64_t end = 0; table.left;) {
		end += cursor_u8(&table);
		int8_t step = (int8_t)cursor_u8(&table);
		if (step != RANGE_WITHOUT_LINE)
			line += (uint32_t)step;
		if (offset < end)
			return step == RANGE_WITHOUT_LINE ? 0 : line;
	}
	return 0;
}

static uint32_t read_line_step(struct cursor *table)
{
	uint32_t value = 0;
	for (unsigned shift = 0, more = 1; more && shift < 32; shift += VARINT_BITS) {
		uint32_t byte = cursor_u8(table);
		value |= (byte & (VARINT_MORE - 1)) << shift;
		more = byte & VARINT_MORE;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_by_spans(struct cursor table, uint32_t line, uint64_t offset)
{
	for (uint64_t end = 0; table.left;) {
		uint8_t head = cursor_u8(&table);
		if (!(head & ENTRY_START)) // Part of the last entry's columns.
			continue;
		unsigned form = head >> 3 & 15, units = (head & 7) + 1;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_line_step(&table);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		end += (uint64_t)units * CODE_UNIT_SIZE;
		if (offset < end)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_line(enum python_line_format format, struct cursor table, uint32_t first_line,
		     int64_t position)
{
	if (position < 0)
		return first_line;
	if (format == PYTHON_LINE_STEPS)
		return line_by_steps(table, first_line, (uint64_t)position);
	if (format == PYTHON_LINE_RANGES)
		return line_by_ranges(table, first_line, (uint64_t)position * CODE_UNIT_SIZE);
	return line_by_spans(table, first_line, (uint64_t)position);
}
