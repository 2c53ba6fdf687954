#include "runtime/vm/v8/cpu.h"

const struct v8_cpu v8_cpu = {
	.root_register = X86_R13,
	.root_bias = 128,
	.closure_register = X86_RDI,
	.bytecode_register = X86_R12,
	.bytecode_offset_register = X86_R9,
	.name_register = X86_RCX,
	.feedback_register = X86_RBX,
	.load_slot_register = X86_RAX,
	.store_slot_register = X86_RDI,
	.liftoff_setup_end = 12,
};
