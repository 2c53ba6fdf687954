#include "arch/aarch64/decode.h"

#include "base/cursor.h"

enum { ZERO_OR_SP = 31, PAGE_SHIFT = 12 };
enum { RT = 0, RN = 5, RT2 = 10, RM = 16 }; // Where register numbers begin.
enum { POST_INDEX = 1, PRE_INDEX = 3 };

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1u << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static bool is(uint32_t word, uint32_t mask, uint32_t pattern)
{
	return (word & mask) == pattern;
}

static bool is_wide(uint32_t word)
{
	return word >> 31;
}

static uint8_t reg_or_sp(uint32_t word, unsigned low)
{
	return (uint8_t)bits(word, low, 5);
}

static uint8_t reg_or_zero(uint32_t word, unsigned low)
{
	return reg_or_sp(word, low) == ZERO_OR_SP ? A64_NO_REG : reg_or_sp(word, low);
}

/* A run of ones, rotated within an element that repeats to fill 64 bits. */
static uint64_t bitmask_immediate(uint32_t word)
{
	unsigned size = 64, ones = bits(word, 10, 6);
	for (unsigned marks = bits(word, 22, 1) << 6 | (~ones & 63); size > 2 && !(marks & size);)
		size /= 2;
	unsigned rotation = bits(word, 16, 6) % size;
	uint64_t element = UINT64_MAX >> (63 - ones % size);
	for (; size < 64; size *= 2)
		element |= element << size;
	return rotation ? element >> rotation | element << (64 - rotation) : element;
}

static void decode_relative(uint32_t word, uint64_t address, struct a64 *insn)
{
	uint64_t distance = (uint64_t)signed_bits(word, 5, 19) << 2 | bits(word, 29, 2);
	insn->op = A64_ADDRESS;
	insn->value = word >> 31 ? ((address >> PAGE_SHIFT) + distance) << PAGE_SHIFT : address + distance;
	insn->value_bits = 0x60ffffe0;
}

static void decode_move_wide(uint32_t word, struct a64 *insn)
{
	enum { MOVN = 0, MOVK = 3 };
	unsigned shift = 16 * bits(word, 21, 2), kind = bits(word, 29, 2);
	uint64_t piece = (uint64_t)bits(word, 5, 16) << shift, all = is_wide(word) ? UINT64_MAX : UINT32_MAX;
	insn->op = kind == MOVK ? A64_INSERT : A64_CONSTANT;
	insn->value = (kind == MOVN ? ~piece : piece) & all;
	insn->kept = ~(UINT64_C(0xffff) << shift) & all;
	insn->value_bits = 0x001fffe0;
}

static void decode_logical_immediate(uint32_t word, struct a64 *insn)
{
	enum { AND = 0, ORR = 1, ANDS = 3 };
	unsigned kind = bits(word, 29, 2);
	if (kind != ANDS)
		insn->regs[0] = reg_or_sp(word, RT);
	insn->base = reg_or_zero(word, RN);
	insn->value = bitmask_immediate(word) & (is_wide(word) ? UINT64_MAX : UINT32_MAX);
	if (kind == ORR && insn->base == A64_NO_REG)
		insn->op = A64_CONSTANT;
	else if (kind == AND || kind == ANDS)
		insn->op = A64_AND;
}

static void decode_immediate(uint32_t word, uint64_t address, struct a64 *insn)
{
	insn->regs[0] = reg_or_zero(word, RT);
	if (is(word, 0x1f000000, 0x10000000)) {
		decode_relative(word, address, insn);
	} else if (is(word, 0x1f800000, 0x11000000)) { // add, sub
		uint64_t amount = (uint64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);
		if (!bits(word, 29, 1))
			insn->regs[0] = reg_or_sp(word, RT);
		insn->op = is_wide(word) ? A64_ADD : A64_OTHER;
		insn->base = reg_or_sp(word, RN);
		insn->value = bits(word, 30, 1) ? -amount : amount;
		insn->value_bits = 0x003ffc00;
	} else if (is(word, 0x1f800000, 0x12000000)) {
		decode_logical_immediate(word, insn);
	} else if (is(word, 0x1f800000, 0x12800000)) {
		decode_move_wide(word, insn);
	}
}

static void decode_register(uint32_t word, struct a64 *insn)
{
	bool only_sets_flags = is(word, 0x3fe00000, 0x3a400000); // ccmp, ccmn
	if (!only_sets_flags)
		insn->regs[0] = reg_or_zero(word, RT);

	if (is(word, 0xffe0ffe0, 0xaa0003e0)) { // mov
		insn->op = A64_ADD;
		insn->base = reg_or_zero(word, RM);
	} else if (is(word, 0x9fc00000, 0x8b000000)) { // add or sub, of a register that is shifted left
		bool extended = bits(word, 21, 1);
		uint64_t scale = UINT64_C(1) << bits(word, 10, extended ? 3 : 6);
		if (extended && !bits(word, 29, 1))
			insn->regs[0] = reg_or_sp(word, RT);
		insn->op = A64_ADD_SCALED;
		insn->base = extended ? reg_or_sp(word, RN) : reg_or_zero(word, RN);
		insn->index = reg_or_zero(word, RM);
		insn->value = bits(word, 30, 1) ? -scale : scale;
	}
}

static void set_address(struct a64 *insn, uint32_t word, int64_t offset, unsigned mode)
{
	insn->base = reg_or_sp(word, RN);
	insn->value = mode == POST_INDEX ? 0 : (uint64_t)offset;
	insn->writeback = mode == POST_INDEX || mode == PRE_INDEX ? offset : 0;
}

static void decode_pair(uint32_t word, struct a64 *insn)
{
	bool vector = bits(word, 26, 1), loads = bits(word, 22, 1), words = !vector && is_wide(word);
	unsigned size = 4u << (vector ? bits(word, 30, 2) : words);
	set_address(insn, word, signed_bits(word, 15, 7) * size, bits(word, 23, 2));
	if (words)
		insn->op = loads ? A64_LOAD : A64_STORE;
	if (words || (loads && !vector)) {
		insn->regs[0] = reg_or_zero(word, RT);
		insn->regs[1] = reg_or_zero(word, RT2);
	}
}

static void decode_single(uint32_t word, struct a64 *insn)
{
	enum { STORE, LOAD, PREFETCH, WORD_SHIFT = 3 };
	unsigned shift = bits(word, 30, 2), kind = bits(word, 22, 2);
	bool scaled = bits(word, 24, 1), by_offset = scaled || !bits(word, 21, 1);
	bool atomic = !by_offset && bits(word, 10, 2) == 0;
	if (scaled) {
		set_address(insn, word, bits(word, 10, 12) << shift, 0);
		insn->value_bits = 0x003ffc00;
	} else if (by_offset) {
		set_address(insn, word, signed_bits(word, 12, 9), bits(word, 10, 2));
	}

	if (bits(word, 26, 1) || (!atomic && shift == WORD_SHIFT && kind == PREFETCH))
		return;
	if (by_offset && shift == WORD_SHIFT)
		insn->op = kind == STORE ? A64_STORE : A64_LOAD;
	if (atomic || kind != STORE || insn->op == A64_STORE)
		insn->regs[0] = reg_or_zero(word, RT);
}

/* Exclusive and ordered accesses, and compare-and-swap. */
static void decode_exclusive(uint32_t word, struct a64 *insn)
{
	bool ordered = bits(word, 23, 1), loads = bits(word, 22, 1), pair = bits(word, 21, 1);
	bool swaps = pair && (ordered || !is_wide(word));
	if (swaps || (!loads && !ordered))
		insn->regs[0] = reg_or_zero(word, RM);
	else if (loads)
		insn->regs[0] = reg_or_zero(word, RT);
	if (loads && pair && !swaps)
		insn->regs[1] = reg_or_zero(word, RT2);
}

/* ld1, st1 and their like, in the forms that step their base. HotSpot saves vector registers with them. */
static void decode_structures(uint32_t word, struct a64 *insn)
{
	static const uint8_t registers_by_opcode[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };

	insn->regs[0] = insn->base = reg_or_sp(word, RN);
	insn->index = reg_or_zero(word, RM);
	if (insn->index != A64_NO_REG) {
		insn->op = A64_ADD_SCALED;
		insn->value = 1;
	} else if (!bits(word, 24, 1)) { // Whole registers, not lanes.
		insn->op = A64_ADD;
		insn->value = (uint64_t)registers_by_opcode[bits(word, 12, 4)] << (3 + bits(word, 30, 1));
	}
}

static void decode_memory(uint32_t word, struct a64 *insn)
{
	if (is(word, 0x38000000, 0x28000000))
		decode_pair(word, insn);
	else if (is(word, 0x38000000, 0x38000000))
		decode_single(word, insn);
	else if (is(word, 0x3f000000, 0x08000000))
		decode_exclusive(word, insn);
	else if (is(word, 0x3f000000, 0x18000000) && bits(word, 30, 2) != 3) // ldr of a literal
		insn->regs[0] = reg_or_zero(word, RT);
	else if (is(word, 0xbe800000, 0x0c800000))
		decode_structures(word, insn);
}

static void set_target(struct a64 *insn, enum insn_flow flow, uint32_t word, uint64_t address, unsigned low,
		       unsigned count)
{
	insn->flow = flow;
	insn->value = address + (uint64_t)signed_bits(word, low, count) * A64_SIZE;
	insn->value_bits = ((1u << count) - 1) << low;
}

/* With or without pointer authentication. */
static void decode_indirect(uint32_t word, struct a64 *insn)
{
	static const enum insn_flow flows[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_TRAP };

	insn->flow = flows[bits(word, 21, 2)];
	insn->base = reg_or_sp(word, RN) == ZERO_OR_SP ? A64_LR : reg_or_sp(word, RN);
}

static void decode_control(uint32_t word, uint64_t address, struct a64 *insn)
{
	enum { ALWAYS = 14 };
	if (is(word, 0x7c000000, 0x14000000))
		set_target(insn, word >> 31 ? FLOW_CALL : FLOW_JUMP, word, address, 0, 26);
	else if (is(word, 0xff000000, 0x54000000))
		set_target(insn, bits(word, 0, 4) >= ALWAYS ? FLOW_JUMP : FLOW_BRANCH, word, address, 5, 19);
	else if (is(word, 0x7c000000, 0x34000000)) // cbz, tbz and their opposites
		set_target(insn, FLOW_BRANCH, word, address, 5, bits(word, 25, 1) ? 14 : 19);
	else if (is(word, 0xfe9f0000, 0xd61f0000))
		decode_indirect(word, insn);
	else if (is(word, 0xffe0001f, 0xd4000001)) // svc
		insn->regs[0] = 0;
	else if (is(word, 0xff000000, 0xd4000000))
		insn->flow = FLOW_TRAP;
	else if (is(word, 0xfff00000, 0xd5300000)) // mrs
		insn->regs[0] = reg_or_zero(word, RT);
	else if (word == 0xd503201f)
		insn->flow = FLOW_NOP;
}

static void decode_vector(uint32_t word, struct a64 *insn)
{
	enum { FROM_INTEGER = 1 << 2 | 1 << 3 | 1 << 7 }; // scvtf, ucvtf and one way of fmov
	bool converts = is(word, 0x7f20fc00, 0x1e200000) && !(FROM_INTEGER >> bits(word, 16, 3) & 1);
	bool extracts = is(word, 0xbfe0ec00, 0x0e002c00); // smov, umov
	if (converts || extracts)
		insn->regs[0] = reg_or_zero(word, RT);
}

bool a64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct a64 *insn_out)
{
	struct cursor input = cursor_over(bytes, size);
	uint32_t word = cursor_u32(&input), group = bits(word, 25, 4);
	enum { SVE = 2 };
	if (input.overrun || address % A64_SIZE || (group < 4 && group != SVE))
		return false;

	*insn_out = (struct a64){ FLOW_NEXT, A64_OTHER, { A64_NO_REG, A64_NO_REG }, A64_NO_REG, A64_NO_REG };
	if (is(group, 0xe, 0x8))
		decode_immediate(word, address, insn_out);
	else if (is(group, 0xe, 0xa))
		decode_control(word, address, insn_out);
	else if (is(group, 0x5, 0x4))
		decode_memory(word, insn_out);
	else if (is(group, 0x7, 0x5))
		decode_register(word, insn_out);
	else if (is(group, 0x7, 0x7))
		decode_vector(word, insn_out);
	else if (is(word, 0xffa0f800, 0x04205000)) // addvl and addpl, which make room for vectors
		insn_out->regs[0] = reg_or_sp(word, RT);
	return true;
}
