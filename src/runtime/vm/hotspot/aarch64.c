#include "arch/aarch64/decode.h"
#include "runtime/vm/hotspot/cpu.h"

const struct hotspot_cpu hotspot_cpu = {
	.method_reg = 12,
	.bytecode_reg = 22,
	.exception_pc_reg = 3,
	.call_wrapper_slot = -8 * WORD,
	.bytecode_slot = -9 * WORD,
	.bytecode_slot_jdk8 = -7 * WORD,
};

/* JDK 20 moved it to a register that calls preserve. */
unsigned hotspot_cpu_sender_sp_reg(const struct hotspot_vm *vm)
{
	return vm->layout.jdk >= 20 ? 19 : 13;
}

/* A branch reaches only 128 MB. To go further, code builds the address in a register just before @p pc. */
static uint64_t far_target(const struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc)
{
	uint8_t bytes[3 * A64_SIZE];
	struct insn insn;
	for (size_t size = 2 * (size_t)A64_SIZE; size <= sizeof(bytes); size += A64_SIZE) {
		if (hotspot_blob_bytes(vm, blob, pc - size, bytes, size) &&
		    insn_decode_aarch64(bytes, size, pc - size, &insn) && insn.size == size &&
		    hotspot_vm_heap_at(vm, insn.constant))
			return insn.constant;
	}
	return 0;
}

bool hotspot_cpu_calls_into(const struct hotspot_vm *vm, const struct hotspot_blob *caller, uint64_t pc,
			    const struct hotspot_blob *callee)
{
	uint8_t call[A64_SIZE];
	return hotspot_blob_bytes(vm, caller, pc - sizeof(call), call, sizeof(call)) &&
	       hotspot_blob_holds(callee, insn_last_call_target(call, sizeof(call), pc)
						  ?: far_target(vm, caller, pc - sizeof(call)));
}

/* A far call goes by a trampoline in the caller's own stubs: a load, a jump, and the target that it loads. */
uint64_t hotspot_cpu_call_target(const struct hotspot_vm *vm, const struct hotspot_blob *caller, uint64_t pc)
{
	static const uint64_t load_and_jump = 0xd61f010058000048; // ldr x8, .+8; br x8

	uint8_t call[A64_SIZE];
	if (!memory_read(vm->memory, pc - sizeof(call), call, sizeof(call)))
		return 0;
	uint64_t target = insn_last_call_target(call, sizeof(call), pc);
	if (hotspot_blob_holds(caller, target) && memory_u64(vm->memory, target) == load_and_jump)
		return memory_u64(vm->memory, target + sizeof(load_and_jump));
	return target;
}

/* The interpreter stores its frame record and sets fp, and only then stores the sender's sp. */
size_t hotspot_cpu_unframed_size(const struct hotspot_vm *vm, const uint8_t *bytes, size_t size)
{
	unsigned sender_sp = hotspot_cpu_sender_sp_reg(vm);
	bool has_fp = false;
	struct a64 insn;
	for (size_t at = 0; at < size; at += A64_SIZE) {
		if (!a64_decode(bytes + at, size - at, at, &insn))
			continue;
		if (has_fp && insn.op == A64_STORE && a64_lists(&insn, sender_sp))
			return at + A64_SIZE;
		has_fp |= insn.op == A64_ADD && insn.regs[0] == A64_FP && insn.base == A64_SP && insn.value;
	}
	return size;
}

void hotspot_cpu_reinterpret(const struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc,
			     struct insn_effect *effect)
{
	// The interpreter's returns are the jumps whose targets are worth knowing; its others dispatch.
	if (effect->flow == FLOW_RETURN && blob->kind == BLOB_INTERPRETER) {
		effect->flow = FLOW_JUMP;
	} else if (effect->flow == FLOW_JUMP && !effect->is_direct) {
		// After a method's body come trampolines and call stubs, whose targets keep changing.
		uint64_t target = far_target(vm, blob, pc);
		effect->target = term_constant(target);
		effect->is_direct = target || (blob->kind == BLOB_METHOD && pc >= blob->stubs);
	}
}
