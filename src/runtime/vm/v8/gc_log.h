/*
 * With or without --trace-gc, V8 writes that flag's line for each collection into a small ring in the heap,
 * to show if it runs out of memory. The ring holds the last three or so.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { V8_GC_LOG_SIZE = 512, V8_GC_LOG_MAX_LINES = 8 };

struct v8_gc_line {
	uint64_t uptime_ns; // Of the isolate when the pause ended, to a millisecond.
	uint64_t duration_ns;
	bool is_full;
	char collector[32];
	char reason[64]; // Empty if V8 cut the line short.
};

/* How far a ring has been read. */
struct v8_gc_log {
	uint64_t end, uptime_ns;
};

/**
 * Gives the lines that are new since the last call, oldest first.
 * @param end Where V8 will write next.
 * @return Their number.
 */
size_t v8_gc_log_read(struct v8_gc_log *log, const char ring[V8_GC_LOG_SIZE], uint64_t end,
		      struct v8_gc_line lines_out[V8_GC_LOG_MAX_LINES]);
