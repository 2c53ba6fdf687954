/*
 * What one x86-64 instruction does to control flow and to the general registers. That takes little more
 * than its length, so it needs no library, and this builds on every host.
 */
#pragma once

#include "arch/insn.h"

/* Registers have their DWARF numbers. */
enum { X64_FP = 6, X64_SP = 7, X64_PC = 16, X64_NO_REG };

enum x64_op {
	X64_OTHER, // Leaves some value in each register of `clobbered`.
	X64_MOVE, // to = from
	X64_LEA, // to = the address
	X64_ADD, // to += from
	X64_SUB,
	X64_AND,
	X64_COMPARE,
	X64_PUSH, // Of from.
	X64_POP, // Into to.
	X64_LEAVE,
};

/* An operand is a register, X64_NO_REG, or one of these. */
enum { X64_MEMORY = X64_NO_REG + 1, X64_IMMEDIATE };

/* A number among the bytes of an instruction. */
struct x64_number {
	int64_t value;
	uint8_t at, size;
};

struct x64 {
	enum insn_flow flow;
	enum x64_op op;
	uint8_t size;
	uint8_t width; // Of its operands in bytes: 8, 4, or 2 for any less.
	uint8_t to, from; // A call, jump or branch goes to `from`; an immediate counts from the next pc.
	uint16_t clobbered; // A bit for each register that it sets, but for sp in a push or pop.

	// The address is base + displacement, unless an index or a segment adds to it.
	uint8_t base;
	bool has_index;
	struct x64_number displacement, immediate;
};

/** @return False if the bytes are too few, or have no opcode. Not every invalid operand is noticed. */
bool x64_decode(const uint8_t *bytes, size_t size, struct x64 *insn_out);
