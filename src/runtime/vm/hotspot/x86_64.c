#include "runtime/vm/hotspot/cpu.h"

const struct hotspot_cpu hotspot_cpu = {
	.method_reg = X86_RBX,
	.bytecode_reg = X86_R13,
	.exception_pc_reg = X86_RDX,
	.call_wrapper_slot = -6 * WORD,
	.bytecode_slot = -8 * WORD,
	.bytecode_slot_jdk8 = -7 * WORD,
};

unsigned hotspot_cpu_sender_sp_reg(UNUSED const struct hotspot_vm *vm)
{
	return X86_R13;
}

bool hotspot_cpu_calls_into(const struct hotspot_vm *vm, const struct hotspot_blob *caller, uint64_t pc,
			    const struct hotspot_blob *callee)
{
	uint8_t call[13]; // mov r10, TARGET; call r10
	if (!hotspot_blob_bytes(vm, caller, pc - sizeof(call), call, sizeof(call)))
		return false;
	struct cursor far = cursor_over(call + 2, WORD);
	return hotspot_blob_holds(callee, insn_last_call_target(call, sizeof(call), pc)) ||
	       hotspot_blob_holds(callee, cursor_u64(&far));
}

uint64_t hotspot_cpu_call_target(const struct hotspot_vm *vm, UNUSED const struct hotspot_blob *caller,
				 uint64_t pc)
{
	uint8_t call[5];
	return memory_read(vm->memory, pc - sizeof(call), call, sizeof(call))
		       ? insn_last_call_target(call, sizeof(call), pc)
		       : 0;
}

size_t hotspot_cpu_unframed_size(UNUSED const struct hotspot_vm *vm, const uint8_t *bytes, size_t size)
{
	// push rax; push rbp; mov rbp, rsp
	static const uint8_t enter[] = { 0x50, 0x55, 0x48, 0x8b, 0xec };

	const uint8_t *found = memmem(bytes, size, enter, sizeof(enter));
	return found ? (size_t)(found - bytes) + sizeof(enter) : size;
}

void hotspot_cpu_reinterpret(UNUSED const struct hotspot_vm *vm, UNUSED const struct hotspot_blob *blob,
			     UNUSED uint64_t pc, UNUSED struct insn_effect *effect)
{
}
