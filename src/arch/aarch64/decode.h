/*
 * What one A64 instruction does to control flow and to the general registers. The encoding is regular enough
 * to need no library, and this builds on every host, for the sake of recordings from other machines.
 */
#pragma once

#include "arch/insn.h"

enum { A64_SIZE = 4 };

/* Registers have their DWARF numbers. The zero register and the vector registers count as none. */
enum { A64_FP = 29, A64_LR = 30, A64_SP = 31, A64_NO_REG = 33 };

enum a64_op {
	A64_OTHER, // Leaves some value in each of regs.
	A64_CONSTANT, // regs[0] = value
	A64_ADDRESS, // The same, for a value that was given relative to the pc.
	A64_INSERT, // regs[0] = regs[0] & kept | value
	A64_ADD, // regs[0] = base + value, which covers a move.
	A64_ADD_SCALED, // regs[0] = base + index * value
	A64_AND, // regs[0] = base & value
	A64_LOAD, // regs = the words at base + value; then base += writeback.
	A64_STORE, // The other way round.
};

struct a64 {
	enum insn_flow flow;
	enum a64_op op;
	uint8_t regs[2];
	uint8_t base; // Also where an indirect call, jump or return goes.
	uint8_t index;
	uint64_t value; // Also where a direct call, jump or branch goes.
	uint64_t kept;
	int64_t writeback; // Applies to any op.
	uint32_t value_bits; // The bits of the instruction that hold an address, a constant or a target.
};

/** @return False if the bytes are not aligned, too few, or in none of the encoding groups. */
bool a64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct a64 *insn_out);

static inline bool a64_is_direct(const struct a64 *insn)
{
	return insn->base == A64_NO_REG &&
	       (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH);
}

static inline bool a64_lists(const struct a64 *insn, unsigned reg)
{
	return insn->regs[0] == reg || insn->regs[1] == reg;
}
