/* A reader's fields.def: a row for each int or unsigned of its layout struct, and a column for each version.
 */
#pragma once

#include "base/macros.h"

struct layout_row {
	size_t member; // Its offset.
	const int *values;
	size_t count;
};

#define LAYOUT_ROW(type, name, ...) \
	{ \
		offsetof(type, name), (const int[]){ __VA_ARGS__ }, \
			ARRAY_SIZE(((const int[]){ __VA_ARGS__ })) \
	}

static inline int *layout_member(void *layout, const struct layout_row *row)
{
	return (int *)((char *)layout + row->member);
}

/** @p rows ends with all zeroes. Past the last column, this changes nothing and gives false. */
static inline bool layout_load_column(const struct layout_row *rows, size_t column, void *layout)
{
	if (column >= rows->count)
		return false;
	for (; rows->values; rows++)
		*layout_member(layout, rows) = rows->values[column];
	return true;
}
