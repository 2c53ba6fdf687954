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

struct hotspot_caller hotspot_cpu_frameless_caller(const struct hotspot_lookahead *ahead)
{
	const struct path *path = &ahead->path;
	return (struct hotspot_caller){ path_get(path, A64_LR), path_get(path, REG_SP),
					path_get(path, REG_FP) };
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

static uint64_t result_of(const struct path *path, const struct a64 *insn)
{
	uint64_t base = path_get(path, insn->base), index = path_get(path, insn->index);
	switch (insn->op) {
	case A64_CONSTANT:
	case A64_ADDRESS:
		return insn->value;
	case A64_INSERT:
		return (path_get(path, insn->regs[0]) & insn->kept) | insn->value;
	case A64_ADD:
		return known_plus(base, (int64_t)insn->value);
	case A64_ADD_SCALED:
		return index ? known_plus(base, (int64_t)(index * insn->value)) : 0;
	case A64_AND:
		return base & insn->value;
	default:
		return 0;
	}
}

/* Stubs save all registers, which would push the few that matter out of the path's memory. */
static enum landmark run_store(struct hotspot_lookahead *ahead, unsigned reg, uint64_t address)
{
	struct path *path = &ahead->path;
	bool is_sender_sp = reg == hotspot_cpu_sender_sp_reg(ahead->vm);
	if (reg == A64_FP || reg == A64_LR || reg == hotspot_cpu.exception_pc_reg || is_sender_sp)
		path_store(path, address, path_get(path, reg));
	return is_sender_sp && address + WORD == path_get(path, REG_FP) ? LANDMARK_ENTER : LANDMARK_NONE;
}

static enum landmark run(struct hotspot_lookahead *ahead, const struct a64 *insn)
{
	struct path *path = &ahead->path;
	uint64_t base = path_get(path, insn->base), result = result_of(path, insn);
	bool on_stack = insn->base == A64_SP || insn->base == A64_FP;
	enum landmark landmark = LANDMARK_NONE;
	for (int64_t i = 0; i < 2; i++) {
		uint64_t address = on_stack ? known_plus(base, (int64_t)insn->value + i * WORD) : 0;
		if (insn->op == A64_LOAD)
			path_set(path, insn->regs[i], hotspot_lookahead_load(ahead, address));
		else if (insn->op != A64_STORE)
			path_set(path, insn->regs[i], result);
		else if (address)
			landmark = run_store(ahead, insn->regs[i], address) ?: landmark;
	}
	if (insn->writeback)
		path_set(path, insn->base, known_plus(base, insn->writeback));

	if (insn->op != A64_LOAD || !on_stack || insn->regs[0] != A64_FP)
		return landmark;
	ahead->popped_reg = insn->regs[1];
	return insn->regs[1] == A64_LR ? LANDMARK_LEAVE : LANDMARK_POP;
}

static struct effect run_indirect(const struct hotspot_lookahead *ahead, const struct a64 *insn, uint64_t pc)
{
	// The interpreter's returns are the jumps whose targets are worth knowing; its others dispatch.
	const struct hotspot_blob *blob = ahead->blob;
	if (insn->base == A64_LR && blob->kind == BLOB_INTERPRETER)
		return (struct effect){ FLOW_JUMP, .target = path_get(&ahead->path, A64_LR) };
	if (insn->base == A64_LR || insn->flow == FLOW_RETURN)
		return (struct effect){ FLOW_RETURN };

	// After a method's body come trampolines and call stubs, whose targets the JVM keeps changing.
	uint64_t target = far_target(ahead->vm, blob, pc);
	bool is_trampoline = blob->kind == BLOB_METHOD && pc >= blob->stubs;
	return (struct effect){ FLOW_JUMP, .target = target, .target_is_fixed = target || is_trampoline };
}

struct effect hotspot_cpu_run(struct hotspot_lookahead *ahead, const uint8_t *bytes, size_t size)
{
	uint64_t pc = ahead->path.regs.value[REG_PC];
	struct a64 insn;
	if (!a64_decode(bytes, size, pc, &insn))
		return (struct effect){ FLOW_TRAP };

	ahead->path.regs.value[REG_PC] += A64_SIZE;
	if (insn.flow == FLOW_NEXT)
		return (struct effect){ FLOW_NEXT, run(ahead, &insn) };
	if (insn.flow == FLOW_CALL)
		path_set(&ahead->path, A64_LR, 0);
	else if (insn.base != A64_NO_REG)
		return run_indirect(ahead, &insn, pc);
	return (struct effect){ insn.flow, .target = insn.value, .target_is_fixed = true };
}
