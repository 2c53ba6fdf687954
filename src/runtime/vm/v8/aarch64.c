#include "runtime/vm/v8/cpu.h"

const struct v8_cpu v8_cpu = {
	.root_register = 26,
	.root_bias = 256,
	.closure_register = 1,
	.bytecode_register = 20,
	.bytecode_offset_register = 19,
	.name_register = 2,
	.feedback_register = 3,
	.load_slot_register = 0,
	.store_slot_register = 4,
};
