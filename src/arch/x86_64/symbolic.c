#include "arch/x86_64/symbolic.h"

#include <string.h>

#include "arch/x86_64/zydis.h"
#include "base/macros.h"

enum { WORD = 8, MAX_LOCALS_SIZE = 4096 };

static const struct term unknown = { TERM_UNKNOWN };

static struct term constant(uint64_t value)
{
	return (struct term){ TERM_CONSTANT, .offsets = { (int64_t)value } };
}

void machine_init(struct machine *machine, uint64_t pc)
{
	*machine = (struct machine){ pc };
	for (uint32_t reg = 0; reg < REG_COUNT; reg++)
		machine->regs[reg].base = reg;
}

/* The general register that @p reg is a part of, or -1. */
static int general_register(ZydisRegister reg)
{
	static const int by_encoding[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
					   X86_RSP, X86_RBP, X86_RSI, X86_RDI };

	int number =
		(int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) - ZYDIS_REGISTER_RAX;
	return number < 0 || number > X86_R15 ? -1 : number < X86_R8 ? by_encoding[number] : number;
}

static struct store *find_store(struct machine *m, const struct term *address)
{
	for (size_t i = 0; i < m->store_count; i++) {
		if (memcmp(&m->stores[i].address, address, sizeof(*address)) == 0)
			return &m->stores[i];
	}
	return NULL;
}

static struct term load(struct machine *m, struct term address)
{
	const struct store *store = find_store(m, &address);
	if (store)
		return store->value;
	if (address.base >= REG_COUNT || address.loads == TERM_MAX_LOADS)
		return unknown;
	address.loads++;
	return address;
}

/* The first stores are kept, as they are a prologue's, and the last place takes the newest. */
static void store(struct machine *m, struct term address, struct term value)
{
	struct store *slot = find_store(m, &address);
	bool on_stack = address.base == m->regs[REG_SP].base || term_is_plain(&address, REG_FP);
	if (!slot && on_stack && address.base != TERM_UNKNOWN) {
		m->store_count += m->store_count < MAX_STORES;
		slot = &m->stores[m->store_count - 1];
	}
	if (slot)
		*slot = (struct store){ address, value };
}

static void set_register(struct machine *m, int reg, struct term value)
{
	if (reg == REG_SP && value.base >= REG_COUNT && value.base != TERM_SCRATCH)
		value = (struct term){ TERM_SCRATCH, .offsets = { (int64_t)(m->pc << 16) } };
	if (reg >= 0)
		m->regs[reg] = value;
}

static struct term address_of(const struct machine *m, const ZydisDecodedOperandMem *memory)
{
	if (memory->index != ZYDIS_REGISTER_NONE || memory->segment == ZYDIS_REGISTER_FS ||
	    memory->segment == ZYDIS_REGISTER_GS)
		return unknown;
	if (memory->base == ZYDIS_REGISTER_RIP)
		return term_plus(constant(m->pc), memory->disp.value);
	int base = general_register(memory->base);
	return base < 0 ? unknown : term_plus(m->regs[base], memory->disp.value);
}

static struct term read_operand(struct machine *m, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return constant(operand->imm.value.u + (operand->imm.is_relative ? m->pc : 0));
	if (operand->size != 64)
		return unknown;
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return load(m, address_of(m, &operand->mem));
	int reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(operand->reg.value) : -1;
	return reg < 0 ? unknown : m->regs[reg];
}

static void write_operand(struct machine *m, const ZydisDecodedOperand *operand, struct term value)
{
	if (operand->size == 32 && value.base == TERM_CONSTANT)
		value = constant((uint32_t)value.offsets[0]);
	else if (operand->size != 64)
		value = unknown;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		store(m, address_of(m, &operand->mem), value);
	else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		set_register(m, general_register(operand->reg.value), value);
}

static void push(struct machine *m, struct term value)
{
	m->regs[REG_SP] = term_plus(m->regs[REG_SP], -WORD);
	store(m, m->regs[REG_SP], value);
}

static struct term pop(struct machine *m)
{
	struct term value = load(m, m->regs[REG_SP]);
	struct store *used = find_store(m, &m->regs[REG_SP]);
	if (used)
		*used = m->stores[--m->store_count];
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

static void forget_scratch_registers(struct machine *m)
{
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		if (reg != REG_SP && !(REGS_CALLEE_SAVED >> reg & 1))
			m->regs[reg] = unknown;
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
		forget_scratch_registers(m);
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
