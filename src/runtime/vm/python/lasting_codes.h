/*
 * Code objects that have kept their address for a while. A frame of one can be named after its sample, by
 * finding the object still in place, so its thread need not wait for a capture.
 */
#pragma once

#include "capture/plan.h"
#include "runtime/vm/python/codes.h"

struct python_lasting_codes {
	struct capture_plans *plans;
	uint64_t salt; // See struct frame_list.
	struct map by_address;
	struct python_codes codes;
	bool reuse_seen; // Some code has taken the address of another.
	uint64_t swept_ns;
};

/** Call for each frame that a capture has named. */
void python_lasting_codes_note(struct python_lasting_codes *lasting, const struct python_vm *vm,
			       const struct python_frame *frame, uint64_t time_ns);

/**
 * Gives a frame of a compact sample its line and a function, which it borrows, unless those are unsure.
 * @return False if its code is unknown, and so cannot have been on the stack of such a sample.
 */
bool python_lasting_codes_name(struct python_lasting_codes *lasting, const struct python_vm *vm,
			       struct python_frame *frame, uint64_t time_ns);

/** Forgets those that have long been out of the samples. */
void python_lasting_codes_expire(struct python_lasting_codes *lasting, uint64_t now_ns);
void python_lasting_codes_deinit(struct python_lasting_codes *lasting);
