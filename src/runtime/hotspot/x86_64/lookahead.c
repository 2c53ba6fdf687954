#include "runtime/hotspot/x86_64/lookahead.h"

#include "arch/insn.h"

enum { STEADY_AFTER = 12, MAX_FRAME_REACH = 1 << 16, NO_REG = REG_COUNT };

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

/* A register whose value is not known holds 0, which is no address. */
static uint64_t get(const struct path *path, unsigned reg)
{
	return regs_has(&path->regs, reg) ? path->regs.value[reg] : 0;
}

static void set(struct path *path, unsigned reg, uint64_t value)
{
	if (reg == X86_RSP)
		path->steady_for = 0;
	if (reg != NO_REG)
		regs_set(&path->regs, reg, value);
}

static uint64_t plus(uint64_t address, int64_t offset)
{
	return address ? address + offset : 0;
}

static void store(struct path *path, uint64_t address, uint64_t value)
{
	path->stores[path->store_count++ % LOOKAHEAD_STORES] = (struct store){ address, value };
}

uint64_t lookahead_load(const struct lookahead *ahead, uint64_t remote_addr)
{
	const struct path *path = &ahead->path;
	for (unsigned age = 1; age <= MIN(path->store_count, LOOKAHEAD_STORES); age++) {
		const struct store *stored = &path->stores[(path->store_count - age) % LOOKAHEAD_STORES];
		if (stored->address == remote_addr)
			return remote_addr ? stored->value : 0;
	}
	uint64_t value;
	bool in_reach = remote_addr - walk_sp(ahead->walk) < MAX_FRAME_REACH;
	return in_reach && walk_read(ahead->walk, remote_addr, &value) ? value : 0;
}

static void push(struct path *path, uint64_t value)
{
	set(path, X86_RSP, plus(get(path, X86_RSP), -WORD));
	store(path, get(path, X86_RSP), value);
}

static void pop(struct lookahead *ahead, unsigned reg)
{
	uint64_t top = get(&ahead->path, X86_RSP);
	set(&ahead->path, X86_RSP, plus(top, WORD));
	set(&ahead->path, reg, lookahead_load(ahead, top));
}

static uint64_t arithmetic(const struct operation *op, uint64_t value)
{
	switch (op->variant) {
	case ARITHMETIC_ADD:
		return plus(value, op->immediate);
	case ARITHMETIC_SUB:
		return plus(value, -op->immediate);
	case ARITHMETIC_AND:
		return value & op->immediate;
	default:
		return value;
	}
}

static void run_wide(struct lookahead *ahead, const struct operation *op)
{
	struct path *path = &ahead->path;
	uint64_t address = plus(get(path, op->base), op->offset);
	bool on_stack = op->base == X86_RSP || op->base == X86_RBP;
	switch (op->opcode) {
	case OP_MOVE_TO_REG:
		set(path, op->reg, on_stack ? lookahead_load(ahead, address) : get(path, op->rm));
		break;
	case OP_MOVE_TO_RM:
		set(path, op->rm, get(path, op->reg));
		if (op->base == X86_RSP)
			store(path, address, get(path, op->reg));
		break;
	case OP_LEA:
		set(path, op->reg, address);
		break;
	case OP_ARITHMETIC_LONG:
	case OP_ARITHMETIC_SHORT:
		if (arithmetic(op, get(path, op->rm)) != get(path, op->rm))
			set(path, op->rm, arithmetic(op, get(path, op->rm)));
		break;
	case OP_ADD_TO_RM:
	case OP_SUB_FROM_RM:
		set(path, op->rm, 0);
		break;
	case OP_ADD_TO_REG:
	case OP_SUB_FROM_REG:
		set(path, op->reg, 0);
		break;
	default:
		if ((op->opcode & ~7) == OP_CONSTANT_TO_REG)
			set(path, op->opcode_reg, 0);
	}
}

static bool is_enter(const struct operation *op)
{
	return op->wide && ((op->opcode == OP_MOVE_TO_REG && op->reg == X86_RBP && op->rm == X86_RSP) ||
			    (op->opcode == OP_MOVE_TO_RM && op->rm == X86_RBP && op->reg == X86_RSP));
}

/* For an instruction that does not change the flow. */
static enum landmark run(struct lookahead *ahead, const struct operation *op)
{
	struct path *path = &ahead->path;
	if ((op->opcode & ~7) == OP_PUSH_REG) {
		push(path, get(path, op->opcode_reg));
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
		set(path, X86_RSP, get(path, X86_RBP));
		pop(ahead, X86_RBP);
		return LANDMARK_LEAVE;
	} else if (op->wide) {
		run_wide(ahead, op);
	}
	if (is_enter(op))
		return LANDMARK_ENTER;
	return ++path->steady_for == STEADY_AFTER ? LANDMARK_STEADY : LANDMARK_NONE;
}

static bool is_inside(const struct lookahead *ahead, uint64_t remote_addr)
{
	return remote_addr >= ahead->start && remote_addr < ahead->end;
}

static bool is_first_visit(struct lookahead *ahead, uint64_t jump)
{
	for (unsigned i = 0; i < ahead->jump_count; i++) {
		if (ahead->jumps[i] == jump)
			return false;
	}
	if (ahead->jump_count < LOOKAHEAD_JUMPS)
		ahead->jumps[ahead->jump_count++] = jump;
	return true;
}

static enum landmark end_path(struct lookahead *ahead, enum landmark landmark)
{
	ahead->path_ended = true;
	return landmark;
}

static enum landmark jump(struct lookahead *ahead, const struct insn *insn, const struct operation *op)
{
	struct path *path = &ahead->path;
	if (!is_first_visit(ahead, path->regs.value[REG_PC]))
		return end_path(ahead, LANDMARK_STEADY);
	if (insn->flow == FLOW_BRANCH) {
		if (is_inside(ahead, insn->target) && ahead->fork_count < LOOKAHEAD_FORKS) {
			ahead->forks[ahead->fork_count] = *path;
			ahead->forks[ahead->fork_count++].regs.value[REG_PC] = insn->target;
		}
		return LANDMARK_NONE;
	}
	ahead->target = insn->target ?: get(path, op->rm);
	if (!insn->target)
		return end_path(ahead, LANDMARK_JUMP_INDIRECT);
	if (!is_inside(ahead, insn->target))
		return end_path(ahead, LANDMARK_JUMP_OUT);
	path->regs.value[REG_PC] = insn->target;
	return LANDMARK_NONE;
}

static enum landmark run_one(struct lookahead *ahead)
{
	uint64_t pc = ahead->path.regs.value[REG_PC];
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = MIN(sizeof(bytes), ahead->end - pc);
	struct insn insn;
	if (!is_inside(ahead, pc) || !blob_bytes(ahead->vm, ahead->blob, pc, bytes, size) ||
	    !insn_decode(EM_X86_64, bytes, size, pc, &insn))
		return end_path(ahead, LANDMARK_NONE);

	ahead->path.regs.value[REG_PC] += insn.size;
	struct operation op = parse(cursor_over(bytes, insn.size));
	switch (insn.flow) {
	case FLOW_NEXT:
		return run(ahead, &op);
	case FLOW_NOP:
		return LANDMARK_NONE;
	case FLOW_CALL:
		return LANDMARK_CALL;
	case FLOW_JUMP:
	case FLOW_BRANCH:
		return jump(ahead, &insn, &op);
	case FLOW_RETURN:
		return end_path(ahead, LANDMARK_RETURN);
	default:
		return end_path(ahead, LANDMARK_NONE);
	}
}

void lookahead_begin(struct lookahead *ahead, const struct vm *vm, struct walk *walk, const struct blob *blob,
		     unsigned budget)
{
	// The arrays are large and this is done for most samples, so they are not cleared.
	ahead->vm = vm;
	ahead->walk = walk;
	ahead->blob = blob;
	ahead->start = blob->start;
	ahead->end = blob->end;
	ahead->budget = budget;
	ahead->path = (struct path){ .regs = walk->regs };
	ahead->path_ended = false;
	ahead->fork_count = ahead->jump_count = 0;
}

enum landmark lookahead_next(struct lookahead *ahead)
{
	while (ahead->budget && (!ahead->path_ended || ahead->fork_count)) {
		if (ahead->path_ended)
			ahead->path = ahead->forks[--ahead->fork_count];
		ahead->path_ended = false;
		ahead->budget--;
		enum landmark landmark = run_one(ahead);
		if (landmark != LANDMARK_NONE)
			return landmark;
	}
	return LANDMARK_NONE;
}
