/* Reads the chain of frames of a thread that stands still. */
#pragma once

#include "runtime/vm/python/layout.h"

struct python_frame {
	uint64_t remote_addr, code;

	// Of the current instruction in the bytecode: in bytes, but in 3.10 in units. Negative before the
	// first.
	int64_t position;

	// From 3.11, the outermost frame in each call of the loop has the address of a local of that call.
	uint64_t loop_addr;
	bool is_gap; // It only stands for frames that could not be read.

	// These are left to the caller.
	uint64_t stamp; // Of its code, in a capture.
	struct function *function;
	uint32_t line;
};

struct python_frames {
	struct python_frame *items;
	size_t count, capacity;
};

/** What the outermost frame has for its caller. */
uint64_t python_end_of_frames(const struct python_vm *vm, uint64_t state);

/** 0 if the thread state is running no Python code. */
uint64_t python_innermost_frame(const struct python_vm *vm, uint64_t state);

/**
 * Appends up to @p limit frames, innermost first. A thread may have stopped while it was linking a frame in
 * or out; the frames in that call of the loop are then replaced by a gap.
 */
void python_read_frames(const struct python_vm *vm, uint64_t state, size_t limit,
			struct python_frames *frames);

/** Leaves a gap in place of the frames from index @p first on. */
void python_tear_off(struct python_frames *frames, size_t first);
