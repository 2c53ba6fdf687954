/* x86-64. Capstone 4 would do, but for the AVX-512 that HotSpot emits. */
#include <Zydis/Zydis.h>
#include <stdio.h>

#include "arch/disasm.h"
#include "base/text.h"

struct zydis_disassembler {
	struct disassembler base;
	ZydisDecoder decoder;
	ZydisFormatter formatter;
};

static enum insn_flow flow_of(const ZydisDecodedInstruction *decoded)
{
	if (decoded->mnemonic == ZYDIS_MNEMONIC_INT3 || decoded->mnemonic == ZYDIS_MNEMONIC_UD2 ||
	    decoded->mnemonic == ZYDIS_MNEMONIC_HLT)
		return FLOW_TRAP;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return FLOW_JUMP;
	case ZYDIS_CATEGORY_COND_BR:
		return FLOW_BRANCH;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
		return FLOW_NOP;
	default:
		return FLOW_NEXT;
	}
}

static void find_address(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
			 uint64_t address, struct disasm_insn *insn)
{
	for (size_t i = 0; i < decoded->operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		bool is_immediate = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
		ZyanU64 absolute;
		if (is_immediate && !operand->imm.is_relative) {
			if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && !insn->address)
				insn->address = operand->imm.value.u;
		} else if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(decoded, operand, address, &absolute))) {
			insn->address = absolute;
			insn->is_direct = is_immediate;
		}
	}
}

static void append(char *text, size_t size, const char *more)
{
	size_t length = strlen(text);
	snprintf(text + length, size - length, "%s", more);
}

/* The mnemonic is all up to its own token; the space after it is dropped. */
static void split_tokens(ZydisFormatterTokenConst *token, struct disasm_insn *insn)
{
	enum { IN_MNEMONIC, AFTER_MNEMONIC, IN_OPERANDS } place = IN_MNEMONIC;
	do {
		ZydisTokenType type;
		ZyanConstCharPointer text;
		ZydisFormatterTokenGetValue(token, &type, &text);
		if (place == IN_MNEMONIC) {
			append(insn->mnemonic, sizeof(insn->mnemonic), text);
			place = type == ZYDIS_TOKEN_MNEMONIC ? AFTER_MNEMONIC : IN_MNEMONIC;
		} else if (!insn->is_direct && (place == IN_OPERANDS || type != ZYDIS_TOKEN_WHITESPACE)) {
			append(insn->operands, sizeof(insn->operands), text);
			place = IN_OPERANDS;
		}
	} while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}

/* Zydis spells conditions as negations, such as jnle; objdump, gdb and the JITs' own listings say jg. */
static void use_usual_condition(ZydisInstructionCategory category, char *mnemonic)
{
	static const struct {
		const char *zydis, *usual;
	} conditions[] = { { "nle", "g" }, { "nl", "ge" }, { "nbe", "a" },
			   { "nb", "ae" }, { "z", "e" },   { "nz", "ne" } };

	const char *stem = category == ZYDIS_CATEGORY_COND_BR ? "j"
			   : category == ZYDIS_CATEGORY_CMOV  ? "cmov"
							      : "set";
	if (!text_after(mnemonic, stem))
		return;
	char *condition = mnemonic + strlen(stem);
	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++) {
		if (strcmp(condition, conditions[i].zydis) == 0)
			memcpy(condition, conditions[i].usual, strlen(conditions[i].usual) + 1);
	}
}

static struct disasm_insn decode(struct disassembler *base, const uint8_t *bytes, size_t size,
				 uint64_t address)
{
	struct zydis_disassembler *self = container_of(base, struct zydis_disassembler, base);
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&self->decoder, bytes, size, &decoded, operands)))
		return disasm_byte(bytes);

	char tokens[512];
	ZydisFormatterTokenConst *first;
	if (ZYAN_FAILED(ZydisFormatterTokenizeInstruction(&self->formatter, &decoded, operands,
							  decoded.operand_count_visible, tokens,
							  sizeof(tokens), address, &first, NULL)))
		return disasm_byte(bytes);

	struct disasm_insn insn = { .size = decoded.length, .flow = flow_of(&decoded) };
	find_address(&decoded, operands, address, &insn);
	split_tokens(first, &insn);
	use_usual_condition(decoded.meta.category, insn.mnemonic);
	if (insn.flow == FLOW_NOP)
		insn.operands[0] = '\0'; // They only pad it out.
	return insn;
}

static void destroy(struct disassembler *base)
{
	free(container_of(base, struct zydis_disassembler, base));
}

struct disassembler *zydis_disassembler_create(enum disasm_syntax syntax)
{
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} style[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};

	struct zydis_disassembler *self = NEW(struct zydis_disassembler);
	self->base = (struct disassembler){ decode, destroy };
	ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisFormatterInit(&self->formatter,
			   syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < ARRAY_SIZE(style); i++)
		ZydisFormatterSetProperty(&self->formatter, style[i].property, style[i].value);
	return &self->base;
}
