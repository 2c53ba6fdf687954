/* What reading V8 needs to know about the CPU. Each CPU has one file that implements this. */
#pragma once

#include "arch/regs.h"

struct v8_cpu {
	unsigned root_register; // Points into the isolate in all generated code,
	unsigned root_bias; // this far from its start.
	unsigned closure_register; // From a call until the callee has made its frame.
	unsigned bytecode_register, bytecode_offset_register; // In the interpreter.
	unsigned name_register, feedback_register; // At the call of a named property's inline cache,
	unsigned load_slot_register, store_slot_register; // as is the index in the feedback.
	unsigned liftoff_setup_end; // Before this offset, Liftoff code may be calling a builtin to make its
				    // frame.
};

extern const struct v8_cpu v8_cpu;
