/* Python's frames in compact samples, which spare a thread the captures: see bpf/compact_sample.h. */
#pragma once

#include "runtime/vm/python/lasting_codes.h"

struct python_compact {
	struct capture_plan *plan;
	struct python_lasting_codes lasting;
	struct python_frames frames; // Of the last sample. They borrow their functions.

	// The last sample, as memory.
	struct memory_source source;
	struct memory *copied;
	const struct sample_event *sample;
	size_t last_block;
};

void python_compact_init(struct python_compact *compact, struct capture_plan *plan);
void python_compact_deinit(struct python_compact *compact);

/** Call for each sample that has a capture. In time its thread gets a plan. */
void python_compact_learn(struct python_compact *compact, const struct python_vm *vm,
			  const struct event *event);

/** For a sample that has blocks. Valid until the next call. */
const struct python_frames *python_compact_read(struct python_compact *compact, const struct python_vm *vm,
						const struct event *event);
