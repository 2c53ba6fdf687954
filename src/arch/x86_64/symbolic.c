#include "arch/symbolic.h"

#include "arch/x86_64/zydis.h"
#include "base/macros.h"

enum { WORD = 8, MAX_LOCALS_SIZE = 4096 };

static const struct term unknown = { TERM_UNKNOWN };

/* The general register that @p reg is a part of, or -1. */
static int general_register(ZydisRegister reg)
{
	static const int by_encoding[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
					   X86_RSP, X86_RBP, X86_RSI, X86_RDI };

	int number =
		(int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) - ZYDIS_REGISTER_RAX;
	return number < 0 || number > X86_R15 ? -1 : number < X86_R8 ? by_encoding[number] : number;
}

static void set_register(struct machine *m, int reg, struct term value)
{
	if (reg >= 0)
		machine_set(m, (unsigned)reg, value);
}

static struct term address_of(const struct machine *m, const ZydisDecodedOperandMem *memory)
{
	if (memory->index != ZYDIS_REGISTER_NONE || memory->segment == ZYDIS_REGISTER_FS ||
	    memory->segment == ZYDIS_REGISTER_GS)
		return unknown;
	if (memory->base == ZYDIS_REGISTER_RIP)
		return term_plus(term_constant(m->pc), memory->disp.value);
	int base = general_register(memory->base);
	return base < 0 ? unknown : term_plus(m->regs[base], memory->disp.value);
}

static struct term read_operand(struct machine *m, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return term_constant(operand->imm.value.u + (operand->imm.is_relative ? m->pc : 0));
	if (operand->size != 64)
		return unknown;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return machine_load(m, address_of(m, &operand->mem));
	int reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(operand->reg.value) : -1;
	return reg < 0 ? unknown : m->regs[reg];
}

static void write_operand(struct machine *m, const ZydisDecodedOperand *operand, struct term value)
{
	if (operand->size == 32 && value.base == TERM_CONSTANT)
		value = term_constant((uint32_t)value.offsets[0]);
	else if (operand->size != 64)
		value = unknown;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		machine_store(m, address_of(m, &operand->mem), value);
	else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		set_register(m, general_register(operand->reg.value), value);
}

static void push(struct machine *m, struct term value)
{
	m->regs[REG_SP] = term_plus(m->regs[REG_SP], -WORD);
	machine_store(m, m->regs[REG_SP], value);
}

static struct term pop(struct machine *m)
{
	struct term value = machine_load(m, m->regs[REG_SP]);
	machine_discard(m, m->regs[REG_SP]);
	m->regs[REG_SP] = term_plus(m->regs[REG_SP], WORD);
	return value;
}

static void add(struct machine *m, const ZydisDecodedOperand *operands, bool subtract)
{
	struct term amount = read_operand(m, &operands[1]), sum = unknown;
	uint64_t value = (uint64_t)amount.offsets[0];
	if (amount.base == TERM_CONSTANT)
		sum = term_plus(read_operand(m, &operands[0]), (int64_t)(subtract ? -value : value));
	write_operand(m, &operands[0], sum);
}

static void forget_results(struct machine *m, const ZydisDecodedInstruction *insn,
			   const ZydisDecodedOperand *operands)
{
	for (size_t i = 0; i < insn->operand_count; i++) {
		if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			write_operand(m, &operands[i], unknown);
	}
}

static void execute(struct machine *m, const ZydisDecodedInstruction *insn,
		    const ZydisDecodedOperand *operands)
{
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		write_operand(m, &operands[0], read_operand(m, &operands[1]));
		break;
	case ZYDIS_MNEMONIC_LEA:
		write_operand(m, &operands[0], address_of(m, &operands[1].mem));
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		add(m, operands, insn->mnemonic == ZYDIS_MNEMONIC_SUB);
		break;
	case ZYDIS_MNEMONIC_PUSH:
		push(m, read_operand(m, &operands[0]));
		break;
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(m, unknown);
		break;
	case ZYDIS_MNEMONIC_POP:
		write_operand(m, &operands[0], pop(m));
		break;
	case ZYDIS_MNEMONIC_POPFQ:
		pop(m);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		set_register(m, REG_SP, m->regs[REG_FP]);
		m->regs[REG_FP] = pop(m);
		break;
	case ZYDIS_MNEMONIC_CALL:
		machine_forget_scratch_registers(m);
		break;
	default:
		forget_results(m, insn, operands);
	}
}

static void note_frame_access(struct machine *m, const ZydisDecodedInstruction *insn,
			      const ZydisDecodedOperand *operands)
{
	for (size_t i = 0; i < insn->operand_count_visible; i++) {
		const ZydisDecodedOperandMem *memory = &operands[i].mem;
		m->addressed_by_fp |= operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
				      memory->base == ZYDIS_REGISTER_RBP && memory->disp.value < 0 &&
				      memory->disp.value > -MAX_LOCALS_SIZE &&
				      term_is_plain(&m->regs[REG_FP], REG_FP);
	}
}

bool machine_step(struct machine *m, const struct code_reader *reader, struct transfer *transfer_out)
{
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = reader->read(reader->context, m->pc, bytes, sizeof(bytes));
	ZydisDecoder decoder = zydis_decoder();
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (insn_is_data(bytes, size) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &insn, operands)))
		return false;

	m->pc += insn.length;
	note_frame_access(m, &insn, operands);
	*transfer_out = (struct transfer){ zydis_flow(&insn), unknown };
	if (transfer_out->flow == FLOW_JUMP || transfer_out->flow == FLOW_BRANCH) {
		transfer_out->target = read_operand(m, &operands[0]);
	} else if (transfer_out->flow == FLOW_RETURN) {
		transfer_out->target = pop(m);
		if (insn.operand_count_visible)
			m->regs[REG_SP] = term_plus(m->regs[REG_SP], (int64_t)operands[0].imm.value.u);
	} else if (transfer_out->flow != FLOW_NOP) {
		execute(m, &insn, operands);
	}
	return true;
}
