/*
 * AArch64, and x86-64 in a build without Zydis. Capstone 4 lacks LSE atomics and SVE; those read ".inst", and
 * cost nothing that follows them.
 */
#include <capstone/capstone.h>
#include <stdio.h>
#include <string.h>

#include "arch/disasm.h"
#include "base/cursor.h"

enum { INSN_SIZE = 4 };

struct capstone_disassembler {
	struct disassembler base;
	csh handle;
	cs_insn *decoded;
};

static enum insn_flow flow_of(const cs_insn *decoded)
{
	switch (decoded->id) {
	case ARM64_INS_BL:
	case ARM64_INS_BLR:
		return FLOW_CALL;
	case ARM64_INS_B:
		return strchr(decoded->mnemonic, '.') ? FLOW_BRANCH : FLOW_JUMP;
	case ARM64_INS_BR:
		return FLOW_JUMP;
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		return FLOW_BRANCH;
	case ARM64_INS_RET:
		return FLOW_RETURN;
	case ARM64_INS_BRK:
	case ARM64_INS_HLT:
		return FLOW_TRAP;
	case ARM64_INS_NOP:
		return FLOW_NOP;
	default:
		return FLOW_NEXT;
	}
}

static bool disassemble(struct capstone_disassembler *self, const uint8_t *bytes, size_t size,
			uint64_t address, struct disasm_insn *insn)
{
	if (!cs_disasm_iter(self->handle, &bytes, &size, &address, self->decoded))
		return false;
	snprintf(insn->mnemonic, sizeof(insn->mnemonic), "%s", self->decoded->mnemonic);
	snprintf(insn->operands, sizeof(insn->operands), "%s", self->decoded->op_str);
	return true;
}

static struct disasm_insn decode_aarch64(struct disassembler *base, const uint8_t *bytes, size_t size,
					 uint64_t address)
{
	struct capstone_disassembler *self = container_of(base, struct capstone_disassembler, base);
	if (size < INSN_SIZE || address % INSN_SIZE)
		return disasm_byte(bytes);

	struct cursor word = cursor_over(bytes, size);
	struct disasm_insn insn = { .size = INSN_SIZE };
	if (!disassemble(self, bytes, size, address, &insn)) {
		insn.is_data = true;
		strcpy(insn.mnemonic, ".inst");
		snprintf(insn.operands, sizeof(insn.operands), "0x%08x", cursor_u32(&word));
		return insn;
	}

	insn.flow = flow_of(self->decoded);

	// A direct target is the last operand, and Capstone has made it absolute.
	char *last_immediate = strrchr(insn.operands, '#');
	if (last_immediate &&
	    (insn.flow == FLOW_CALL || insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH)) {
		insn.is_direct = true;
		insn.address = strtoull(last_immediate + 1, NULL, 0);
		*last_immediate = '\0';
	}
	return insn;
}

static struct disasm_insn decode_x86_64(struct disassembler *base, const uint8_t *bytes, size_t size,
					uint64_t address)
{
	struct insn facts;
	if (!insn_decode_x86_64(bytes, size, address, &facts))
		return disasm_byte(bytes);
	struct disasm_insn insn = { .size = facts.size,
				    .is_direct = facts.target,
				    .flow = facts.flow,
				    .address = facts.target ?: facts.constant };
	if (!disassemble(container_of(base, struct capstone_disassembler, base), bytes, size, address, &insn))
		return disasm_byte(bytes);
	if (insn.is_direct || insn.flow == FLOW_NOP)
		insn.operands[0] = '\0';
	return insn;
}

static void destroy(struct disassembler *base)
{
	struct capstone_disassembler *self = container_of(base, struct capstone_disassembler, base);
	cs_free(self->decoded, 1);
	cs_close(&self->handle);
	free(self);
}

static struct disassembler *create(struct disassembler base, cs_arch arch, cs_mode mode, bool in_att_syntax)
{
	csh handle;
	if (cs_open(arch, mode, &handle) != CS_ERR_OK)
		return NULL;
	if (in_att_syntax)
		cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	struct capstone_disassembler *self = NEW(struct capstone_disassembler);
	*self = (struct capstone_disassembler){ base, handle, cs_malloc(handle) };
	return &self->base;
}

struct disassembler *capstone_disassembler_create(UNUSED enum disasm_syntax syntax)
{
	return create((struct disassembler){ decode_aarch64, destroy }, CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN,
		      false);
}

struct disassembler *capstone_x86_disassembler_create(enum disasm_syntax syntax)
{
	return create((struct disassembler){ decode_x86_64, destroy }, CS_ARCH_X86, CS_MODE_64,
		      syntax == SYNTAX_ATT);
}
