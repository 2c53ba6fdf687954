/*
 * Makes markers of collections, with no probe. V8's log gives each its own. Those that have left the log by
 * the time it is read, or are too many, are summed up from V8's counters.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/v8/isolate.h"

struct v8_pauses {
	struct target *target;
	const struct v8_heap *heap;
	bool has_past; // The process was attached to or forked, so earlier collections are not the
		       // recording's.
	uint64_t heap_offset; // In each isolate; 0 if that is not laid out as expected.
	VEC(struct v8_collector *) collectors; // One for each isolate.
	uint64_t allowance_ns; // The time up to which the allowance of markers is spent.

	uint64_t disturbed_ns; // When a full collection was last noticed, or an isolate came or went.
	bool counters_work; // They were seen to rise. In a heap of another layout they could stand still.
	unsigned crowded_reads; // How many reads of a log in a row have found several new lines.
};

/** Call it first, with any isolate. */
void v8_pauses_find_heap(struct v8_pauses *pauses, const struct v8_isolate *isolate);

/** Follows an isolate for as long as it lives. @p tid is its thread, or 0 if that is not known yet. */
void v8_pauses_watch(struct v8_pauses *pauses, uint64_t isolate, pid_t tid);

void v8_pauses_poll(struct v8_pauses *pauses, bool last);

/** From this time until the last poll no code was moved or freed. UINT64_MAX if that cannot be told. */
uint64_t v8_pauses_calm_since(const struct v8_pauses *pauses);
void v8_pauses_deinit(struct v8_pauses *pauses);
