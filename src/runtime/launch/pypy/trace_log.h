/*
 * Parses PyPy's log of the loops and bridges that it compiles. For each, one section gives addresses, and
 * the next lists operations with their offsets, between marks of the Python position that they came from.
 */
#pragma once

#include "base/map.h"
#include "code/code.h"

#define TRACE_LOG_SECTIONS "jit-backend-addr,jit-log-opt"

/* All zeroes is a new one. */
struct trace_log {
	VEC(struct code_site) positions; // Of all traces. Each holds its function.
	struct map position_by_hash;
	struct map position_by_guard; // A bridge starts where the guard that leads to it was.

	// The trace being read.
	bool in_trace;
	uint64_t base, start, end;
	uint32_t position;
	VEC(struct code_span) spans; // From base, and with positions for sites.
};

/** @return The code that @p line completes, for the caller to drop, or NULL. It may cut the line up. */
struct code *trace_log_parse(struct trace_log *log, char *line);
void trace_log_deinit(struct trace_log *log);
