/* What reading HotSpot's frames needs to know about the CPU. Each CPU has one file that implements this. */
#pragma once

#include "arch/insn.h"
#include "runtime/vm/hotspot/frames.h"
#include "runtime/vm/hotspot/lookahead.h"

struct hotspot_cpu {
	unsigned method_reg, bytecode_reg, exception_pc_reg;
	int call_wrapper_slot, bytecode_slot, bytecode_slot_jdk8; // Offsets from the frame pointer.
};

extern const struct hotspot_cpu hotspot_cpu;

/** Where a caller tells the interpreter how far its own frame reaches. */
unsigned hotspot_cpu_sender_sp_reg(const struct hotspot_vm *vm);

/** The caller of code that has no frame where the lookahead has got to. */
struct hotspot_caller hotspot_cpu_frameless_caller(const struct hotspot_lookahead *ahead);

/** Whether the call in @p caller that returns to @p pc has a fixed target in @p callee. */
bool hotspot_cpu_calls_into(const struct hotspot_vm *vm, const struct hotspot_blob *caller, uint64_t pc,
			    const struct hotspot_blob *callee);

/** How many bytes of an interpreter's method entry come before it has a frame; all, if it never does. */
size_t hotspot_cpu_unframed_size(const struct hotspot_vm *vm, const uint8_t *bytes, size_t size);

struct effect {
	enum insn_flow flow;
	enum landmark landmark; // For FLOW_NEXT.
	uint64_t target; // Of a jump or branch, if it is known.
	bool target_is_fixed;
};

/** Runs the instruction at the path's pc, and moves that on. @return FLOW_TRAP if there is none. */
struct effect hotspot_cpu_run(struct hotspot_lookahead *ahead, const uint8_t *bytes, size_t size);
