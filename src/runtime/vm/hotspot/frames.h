/* The shape of HotSpot's frames. */
#pragma once

#include "runtime/vm/hotspot/blob.h"
#include "unwind/walk.h"

/* Where a walk goes on. */
struct caller {
	uint64_t pc, sp, fp;
};

/* What the interpreter was running. */
struct interpreted {
	uint64_t method; // 0 if no method has a frame just now.
	uint64_t bytecodes[2]; // Candidates for the address of the current one, the better first.
	bool starting; // The frame is still being built, and has no bytecode yet.
};

/*
 * Each of these looks at the walk's current frame, whose pc is in @p blob, and changes nothing. It gives a
 * caller only if that is a place to which the frame can return.
 */

bool frame_leave_nmethod(struct vm *vm, struct walk *walk, const struct blob *blob,
			 struct caller *caller_out);
bool frame_leave_stub(struct vm *vm, struct walk *walk, const struct blob *blob, struct caller *caller_out);

/** Fills in @p frame_out as far as it can, even on failure. */
bool frame_leave_interpreter(struct vm *vm, struct walk *walk, const struct blob *blob,
			     struct interpreted *frame_out, struct caller *caller_out);

/** For a virtual thread's return barrier: skips to the carrier thread's frames. */
bool frame_leave_continuation(struct vm *vm, struct walk *walk, struct caller *caller_out);

/** Whether the walk's pc stands in for the frames that a virtual thread still has in the heap. */
bool frame_is_return_barrier(struct vm *vm, const struct blob *blob, uint64_t pc);

/** For the call stub's frame: the address of its JavaCallWrapper, or 0. */
uint64_t frame_call_wrapper(struct walk *walk);
