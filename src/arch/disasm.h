/* Instructions as text. A recording may come from another CPU, so every decoder is built on every host. */
#pragma once

#include "arch/insn.h"
#include "base/error.h"

enum disasm_syntax { SYNTAX_INTEL, SYNTAX_ATT }; // Only x86 has a choice.

struct disasm_insn {
	uint8_t size; // At least 1.
	bool is_data; // The bytes are no instruction that the decoder knows, and read ".byte" or ".inst".
	bool is_direct; // A call, jump or branch to `address`, which is left off the end of `operands`.
	enum insn_flow flow;
	uint64_t address; // Otherwise an operand that is, or may be, an absolute address; else 0.
	char mnemonic[48]; // With its prefixes.
	char operands[160];
};

struct disassembler {
	/** @p size is at least 1. */
	struct disasm_insn (*decode)(struct disassembler *self, const uint8_t *bytes, size_t size,
				     uint64_t address);
	void (*destroy)(struct disassembler *self);
};

/** Fails if this build has no decoder for @p machine, an ELF machine number. */
struct error *disassembler_create(unsigned machine, enum disasm_syntax syntax,
				  struct disassembler **disassembler_out);

static inline void disassembler_destroy(struct disassembler *disassembler)
{
	disassembler->destroy(disassembler);
}

DEFINE_SCOPED(disassembler);

/** For decoders: the first byte as data. */
struct disasm_insn disasm_byte(const uint8_t *bytes);

/* A build links those whose library it found. They give NULL if that library lacks the CPU. */
struct disassembler *zydis_disassembler_create(enum disasm_syntax syntax);
struct disassembler *capstone_disassembler_create(enum disasm_syntax syntax);
struct disassembler *capstone_x86_disassembler_create(enum disasm_syntax syntax);
