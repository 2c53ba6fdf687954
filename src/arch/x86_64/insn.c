#include "arch/insn.h"

#include <string.h>

#include "arch/x86_64/zydis.h"

enum insn_flow zydis_flow(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_NOP;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static void mark_address(struct insn *insn, unsigned offset, unsigned bits)
{
	memset(insn->address_bits + offset, 0xff, bits / 8);
}

static bool may_take_address(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_PUSH ||
	       mnemonic == ZYDIS_MNEMONIC_CMP;
}

static void find_address(const ZydisDecodedInstruction *decoded, uint64_t next, struct insn *insn)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;
	bool has_modrm = decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM;
	bool no_base = raw->disp.size >= 32 && (!has_modrm || raw->modrm.mod == 0);

	if (raw->imm[0].is_relative) {
		insn->target = next + raw->imm[0].value.u;
		mark_address(insn, raw->imm[0].offset, raw->imm[0].size);
	} else if (no_base) {
		insn->constant_is_relative = has_modrm && raw->modrm.rm == 5;
		insn->constant = (uint64_t)raw->disp.value + (insn->constant_is_relative ? next : 0);
		mark_address(insn, raw->disp.offset, raw->disp.size);
	} else if (raw->imm[0].size >= 32 && may_take_address(decoded->mnemonic)) {
		insn->constant =
			decoded->operand_width == 32 ? (uint32_t)raw->imm[0].value.u : raw->imm[0].value.u;
		mark_address(insn, raw->imm[0].offset, raw->imm[0].size);
	}
}

bool insn_decode_x86_64(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out)
{
	ZydisDecoder decoder = zydis_decoder();
	ZydisDecodedInstruction decoded;
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
		return false;

	*insn_out = (struct insn){ .size = decoded.length,
				   .part_size = decoded.length,
				   .flow = zydis_flow(&decoded) };
	if (insn_out->flow != FLOW_NOP)
		find_address(&decoded, address + decoded.length, insn_out);
	return true;
}
