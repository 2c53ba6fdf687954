/* The perf map format: lines of "START SIZE NAME", with both numbers in hexadecimal. */
#pragma once

#include "base/cursor.h"

enum { PERF_MAP_MAX_LINE = 64 * 1024 };

enum perf_map_status {
	PERF_MAP_OK,
	PERF_MAP_PARTIAL, // No whole line is left; nothing but blank lines was consumed.
	PERF_MAP_BAD_LINE, // It was stepped over.
};

struct perf_map_entry {
	uint64_t start, size;
	const char *name; // In the input, and not NUL-terminated.
	size_t name_length;
};

/** With @p at_end, a last line without its newline counts as whole. */
enum perf_map_status perf_map_next(struct cursor *input, bool at_end, struct perf_map_entry *entry_out);
