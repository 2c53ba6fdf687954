/*
 * V8 has no unwind data. Its code keeps a frame pointer, but not in prologues and epilogues, nor in the many
 * builtins that run without a frame, some of which hold the return address in a register while they move
 * arguments. Running ahead to where the code returns, or makes or uses a frame, tells which is the case.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Where the return address of interrupted code is. Unless it is in the frame, fp is still the caller's. */
struct v8_return_place {
	enum { RETURN_IN_FRAME, RETURN_ON_STACK, RETURN_IN_REGISTER, RETURN_NEAR_SP } where : 8;
	unsigned at : 24; // Bytes above sp, or the register.
};

/** Works that out from the instructions ahead of @p offset. It is a guess, for the caller to check. */
struct v8_return_place v8_find_return(const uint8_t *bytes, size_t size, size_t offset);

/** The same for optimized JavaScript, where the next spill slot already tells. */
struct v8_return_place v8_find_optimized_return(const uint8_t *bytes, size_t size, size_t offset);

/** The same for baseline code, which has builtins make and leave its frame. */
struct v8_return_place v8_find_baseline_return(const uint8_t *bytes, size_t size, size_t offset);
