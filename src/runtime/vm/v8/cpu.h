/* What reading V8 needs to know about the CPU. Each CPU has one file that implements this. */
#pragma once

#include "arch/regs.h"

struct v8_cpu {
	unsigned root_register; // Points into the isolate in all generated code,
	unsigned root_bias; // this far from its start.
	unsigned closure_register; // From a call until the callee has made its frame.
	unsigned bytecode_register, bytecode_offset_register; // In the interpreter.
};

extern const struct v8_cpu v8_cpu;

/* Where the return address of interrupted code is. Unless it is in the frame, fp is still the caller's. */
struct v8_return_place {
	enum { RETURN_IN_FRAME, RETURN_ON_STACK, RETURN_IN_REGISTER, RETURN_NEAR_SP } where : 8;
	unsigned at : 24; // Bytes above sp, or the register.
};

/** Works that out from the instructions ahead of @p offset. It is a guess, for the caller to check. */
struct v8_return_place v8_find_return(const uint8_t *bytes, size_t size, size_t offset);

/** The same for baseline code, which has builtins make and leave its frame. */
struct v8_return_place v8_find_baseline_return(const uint8_t *bytes, size_t size, size_t offset);
