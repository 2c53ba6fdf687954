#include "runtime/vm/hotspot/cpu.h"

const struct hotspot_cpu hotspot_cpu = {
	.method_reg = X86_RBX,
	.bytecode_reg = X86_R13,
	.exception_pc_reg = X86_RDX,
	.call_wrapper_slot = -6 * WORD,
	.bytecode_slot = -8 * WORD,
	.bytecode_slot_jdk8 = -7 * WORD,
};

enum { NO_REG = REG_COUNT };

enum { REX = 0x40, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MODE_NO_OFFSET, MODE_SHORT_OFFSET, MODE_LONG_OFFSET, MODE_REGISTER };

enum opcode {
	OP_ADD_TO_RM = 0x01,
	OP_ADD_TO_REG = 0x03,
	OP_SUB_FROM_RM = 0x29,
	OP_SUB_FROM_REG = 0x2b,
	OP_PUSH_REG = 0x50, // This and the two like it have the register in their low bits.
	OP_POP_REG = 0x58,
	OP_PUSH_LONG = 0x68,
	OP_PUSH_SHORT = 0x6a,
	OP_ARITHMETIC_LONG = 0x81,
	OP_ARITHMETIC_SHORT = 0x83,
	OP_MOVE_TO_RM = 0x89,
	OP_MOVE_TO_REG = 0x8b,
	OP_LEA = 0x8d,
	OP_POP_RM = 0x8f,
	OP_PUSH_FLAGS = 0x9c,
	OP_POP_FLAGS = 0x9d,
	OP_CONSTANT_TO_REG = 0xb8,
	OP_LEAVE = 0xc9,
	OP_GROUP = 0xff,
};

/* What the ModRM byte's middle field selects, for the opcodes that share one. */
enum { ARITHMETIC_ADD = 0, ARITHMETIC_AND = 4, ARITHMETIC_SUB = 5, GROUP_PUSH = 6 };

/* An instruction of the one-byte opcode map, read as if it had a ModRM byte. Registers are DWARF numbers. */
struct operation {
	uint8_t opcode, variant;
	bool wide;
	unsigned opcode_reg, reg;
	unsigned rm; // The other operand if that is a register, else NO_REG.
	unsigned base; // NO_REG unless the other operand is at a register plus an offset.
	int64_t offset, immediate;
};

static unsigned register_of(unsigned low_bits, bool extended)
{
	static const uint8_t first_eight[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
					       X86_RSP, X86_RBP, X86_RSI, X86_RDI };
	return extended ? X86_R8 + (low_bits & 7) : first_eight[low_bits & 7];
}

static int64_t read_signed(struct cursor *bytes, bool is_long)
{
	return is_long ? (int32_t)cursor_u32(bytes) : (int8_t)cursor_u8(bytes);
}

static struct operation parse(struct cursor bytes)
{
	uint8_t opcode = cursor_u8(&bytes), rex = (opcode & 0xf0) == REX ? opcode : 0;
	if (rex)
		opcode = cursor_u8(&bytes);
	uint8_t modrm = cursor_u8(&bytes), mode = modrm >> 6;
	struct operation op = {
		.opcode = opcode,
		.variant = modrm >> 3 & 7,
		.wide = rex & REX_W,
		.opcode_reg = register_of(opcode, rex & REX_B),
		.reg = register_of(modrm >> 3, rex & REX_R),
		.rm = mode == MODE_REGISTER ? register_of(modrm, rex & REX_B) : NO_REG,
		.base = NO_REG,
	};
	if (mode != MODE_REGISTER) {
		// In this encoding rsp as a base means that an index follows, and as an index means none.
		bool has_index_byte = register_of(modrm, false) == X86_RSP;
		uint8_t base = has_index_byte ? cursor_u8(&bytes) : modrm;
		bool indexed = has_index_byte && register_of(base >> 3, rex & REX_X) != X86_RSP;
		bool absolute = mode == MODE_NO_OFFSET && register_of(base, false) == X86_RBP;
		if (!indexed && !absolute)
			op.base = register_of(base, rex & REX_B);
		if (mode != MODE_NO_OFFSET)
			op.offset = read_signed(&bytes, mode == MODE_LONG_OFFSET);
	}
	op.immediate = read_signed(&bytes, opcode == OP_ARITHMETIC_LONG);
	return op;
}

static void push(struct path *path, uint64_t value)
{
	path_set(path, X86_RSP, known_plus(path_get(path, X86_RSP), -WORD));
	path_store(path, path_get(path, X86_RSP), value);
}

static void pop(struct hotspot_lookahead *ahead, unsigned reg)
{
	uint64_t top = path_get(&ahead->path, X86_RSP);
	path_set(&ahead->path, X86_RSP, known_plus(top, WORD));
	path_set(&ahead->path, reg, hotspot_lookahead_load(ahead, top));
}

static uint64_t arithmetic(const struct operation *op, uint64_t value)
{
	switch (op->variant) {
	case ARITHMETIC_ADD:
		return known_plus(value, op->immediate);
	case ARITHMETIC_SUB:
		return known_plus(value, -op->immediate);
	case ARITHMETIC_AND:
		return value & op->immediate;
	default:
		return value;
	}
}

static void run_wide(struct hotspot_lookahead *ahead, const struct operation *op)
{
	struct path *path = &ahead->path;
	uint64_t address = known_plus(path_get(path, op->base), op->offset);
	bool on_stack = op->base == X86_RSP || op->base == X86_RBP;
	switch (op->opcode) {
	case OP_MOVE_TO_REG:
		path_set(path, op->reg,
			 on_stack ? hotspot_lookahead_load(ahead, address) : path_get(path, op->rm));
		break;
	case OP_MOVE_TO_RM:
		path_set(path, op->rm, path_get(path, op->reg));
		if (op->base == X86_RSP)
			path_store(path, address, path_get(path, op->reg));
		break;
	case OP_LEA:
		path_set(path, op->reg, address);
		break;
	case OP_ARITHMETIC_LONG:
	case OP_ARITHMETIC_SHORT:
		if (arithmetic(op, path_get(path, op->rm)) != path_get(path, op->rm))
			path_set(path, op->rm, arithmetic(op, path_get(path, op->rm)));
		break;
	case OP_ADD_TO_RM:
	case OP_SUB_FROM_RM:
		path_set(path, op->rm, 0);
		break;
	case OP_ADD_TO_REG:
	case OP_SUB_FROM_REG:
		path_set(path, op->reg, 0);
		break;
	default:
		if ((op->opcode & ~7) == OP_CONSTANT_TO_REG)
			path_set(path, op->opcode_reg, 0);
	}
}

static bool is_enter(const struct operation *op)
{
	return op->wide && ((op->opcode == OP_MOVE_TO_REG && op->reg == X86_RBP && op->rm == X86_RSP) ||
			    (op->opcode == OP_MOVE_TO_RM && op->rm == X86_RBP && op->reg == X86_RSP));
}

/* For an instruction that does not change the flow. */
static enum landmark run(struct hotspot_lookahead *ahead, const struct operation *op)
{
	struct path *path = &ahead->path;
	if ((op->opcode & ~7) == OP_PUSH_REG) {
		push(path, path_get(path, op->opcode_reg));
	} else if ((op->opcode & ~7) == OP_POP_REG) {
		pop(ahead, op->opcode_reg);
		ahead->popped_reg = op->opcode_reg;
		return LANDMARK_POP;
	} else if (op->opcode == OP_PUSH_LONG || op->opcode == OP_PUSH_SHORT || op->opcode == OP_PUSH_FLAGS ||
		   (op->opcode == OP_GROUP && op->variant == GROUP_PUSH)) {
		push(path, 0);
	} else if (op->opcode == OP_POP_RM || op->opcode == OP_POP_FLAGS) {
		pop(ahead, NO_REG);
	} else if (op->opcode == OP_LEAVE) {
		path_set(path, X86_RSP, path_get(path, X86_RBP));
		pop(ahead, X86_RBP);
		return LANDMARK_LEAVE;
	} else if (op->wide) {
		run_wide(ahead, op);
	}
	return is_enter(op) ? LANDMARK_ENTER : LANDMARK_NONE;
}

struct effect hotspot_cpu_run(struct hotspot_lookahead *ahead, const uint8_t *bytes, size_t size)
{
	struct path *path = &ahead->path;
	struct insn insn;
	if (!insn_decode(EM_X86_64, bytes, size, path->regs.value[REG_PC], &insn))
		return (struct effect){ FLOW_TRAP };

	path->regs.value[REG_PC] += insn.size;
	struct operation op = parse(cursor_over(bytes, insn.size));
	if (insn.flow == FLOW_NEXT)
		return (struct effect){ FLOW_NEXT, run(ahead, &op) };
	return (struct effect){ insn.flow, .target = insn.target ?: path_get(path, op.rm),
				.target_is_fixed = insn.target };
}

unsigned hotspot_cpu_sender_sp_reg(UNUSED const struct hotspot_vm *vm)
{
	return X86_R13;
}

struct hotspot_caller hotspot_cpu_frameless_caller(const struct hotspot_lookahead *ahead)
{
	const uint64_t *regs = ahead->path.regs.value;
	return (struct hotspot_caller){ hotspot_lookahead_load(ahead, regs[REG_SP]), regs[REG_SP] + WORD,
					regs[REG_FP] };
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

size_t hotspot_cpu_unframed_size(UNUSED const struct hotspot_vm *vm, const uint8_t *bytes, size_t size)
{
	// push rax; push rbp; mov rbp, rsp
	static const uint8_t enter[] = { 0x50, 0x55, 0x48, 0x8b, 0xec };

	const uint8_t *found = memmem(bytes, size, enter, sizeof(enter));
	return found ? (size_t)(found - bytes) + sizeof(enter) : size;
}
