/* The shape of HotSpot's frames. */
#pragma once

#include "runtime/vm/hotspot/blob.h"
#include "unwind/walk.h"

/* Where a walk goes on. */
struct hotspot_caller {
	uint64_t pc, sp, fp;
};

/* What the interpreter was running. */
struct hotspot_interpreted {
	uint64_t method; // 0 if no method has a frame just now.
	uint64_t bytecodes[2]; // Candidates for the address of the current one, the better first.
	bool starting; // The frame is still being built, and has no bytecode yet.
	bool awaits_monitor; // The interpreter has then already moved on to the next bytecode.
};

/*
 * Each of these looks at the walk's current frame, whose pc is in @p blob, and changes nothing. It gives a
 * caller only if that is a place to which the frame can return.
 */

bool hotspot_frame_leave_nmethod(struct hotspot_vm *vm, struct walk *walk, struct hotspot_blob *blob,
				 struct hotspot_caller *caller_out);
bool hotspot_frame_leave_stub(struct hotspot_vm *vm, struct walk *walk, const struct hotspot_blob *blob,
			      struct hotspot_caller *caller_out);

/** Fills in @p frame_out as far as it can, even on failure. */
bool hotspot_frame_leave_interpreter(struct hotspot_vm *vm, struct walk *walk,
				     const struct hotspot_blob *blob, struct hotspot_interpreted *frame_out,
				     struct hotspot_caller *caller_out);

/**
 * Skips to the caller of Continuation.enterSpecial, which is the first frame of a virtual thread's carrier.
 * @param end Of the frame of enterSpecial. With 0 it is searched for, which works only at a return barrier.
 */
bool hotspot_frame_leave_continuation(struct hotspot_vm *vm, struct walk *walk, uint64_t end,
				      struct hotspot_caller *caller_out);

/** Whether @p blob holds the stubs that bring a virtual thread's frames back from the heap. */
bool hotspot_frame_is_thawing(const struct hotspot_vm *vm, const struct hotspot_blob *blob);

/** Whether the walk's pc stands in for the frames that a virtual thread still has in the heap. */
bool hotspot_frame_is_return_barrier(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				     uint64_t pc);

/** For the call stub's frame: the address of its JavaCallWrapper, or 0. */
uint64_t hotspot_frame_call_wrapper(struct walk *walk);
