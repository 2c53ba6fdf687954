#include "arch/disasm.h"

#include <elf.h>
#include <stdio.h>

#include "config.h"

static const struct {
	unsigned machine;
	const char *cpu, *library;
	struct disassembler *(*create)(enum disasm_syntax syntax);
} decoders[] = {
	{ EM_X86_64, "x86-64", "Zydis 4", DISASM_CREATE_X86_64 },
	{ EM_AARCH64, "AArch64", "Capstone", DISASM_CREATE_AARCH64 },
};

struct error *disassembler_create(unsigned machine, enum disasm_syntax syntax,
				  struct disassembler **disassembler_out)
{
	for (size_t i = 0; i < ARRAY_SIZE(decoders); i++) {
		if (decoders[i].machine != machine)
			continue;
		struct disassembler *disassembler = decoders[i].create ? decoders[i].create(syntax) : NULL;
		if (!disassembler)
			return error_new(ERROR_UNSUPPORTED, "this build cannot decode %s; rebuild it with %s",
					 decoders[i].cpu, decoders[i].library);
		*disassembler_out = disassembler;
		return NULL;
	}
	return error_new(ERROR_UNSUPPORTED, "there is no decoder for ELF machine %u", machine);
}

struct disasm_insn disasm_byte(const uint8_t *bytes)
{
	struct disasm_insn insn = { .size = 1, .is_data = true, .mnemonic = ".byte" };
	snprintf(insn.operands, sizeof(insn.operands), "0x%02x", bytes[0]);
	return insn;
}
