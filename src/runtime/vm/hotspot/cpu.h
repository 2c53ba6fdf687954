/* What reading HotSpot's frames needs to know about the CPU. Each CPU has one file that implements this. */
#pragma once

#include "arch/emulator.h"
#include "runtime/vm/hotspot/blob.h"

struct hotspot_cpu {
	unsigned method_reg, bytecode_reg, exception_pc_reg;
	int call_wrapper_slot, bytecode_slot, bytecode_slot_jdk8; // Offsets from the frame pointer.
};

extern const struct hotspot_cpu hotspot_cpu;

/** Where a caller tells the interpreter how far its own frame reaches. */
unsigned hotspot_cpu_sender_sp_reg(const struct hotspot_vm *vm);

/** Whether the call in @p caller that returns to @p pc has a fixed target in @p callee. */
bool hotspot_cpu_calls_into(const struct hotspot_vm *vm, const struct hotspot_blob *caller, uint64_t pc,
			    const struct hotspot_blob *callee);

/** Where the direct call in @p caller that returns to @p pc goes now, or 0. The JVM patches such calls. */
uint64_t hotspot_cpu_call_target(const struct hotspot_vm *vm, const struct hotspot_blob *caller, uint64_t pc);

/** How many bytes of an interpreter's method entry come before it has a frame; all, if it never does. */
size_t hotspot_cpu_unframed_size(const struct hotspot_vm *vm, const uint8_t *bytes, size_t size);

/** Changes the effect of the jump or return at @p pc to what HotSpot means by it. */
void hotspot_cpu_reinterpret(const struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc,
			     struct insn_effect *effect);
