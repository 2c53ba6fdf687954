#include "arch/symbolic.h"

#include "arch/aarch64/decode.h"

enum { WORD = 8, MAX_LOCALS_SIZE = 4096 };

static const struct term unknown = { TERM_UNKNOWN };

static struct term get(const struct machine *m, unsigned reg)
{
	return reg == A64_NO_REG ? unknown : m->regs[reg];
}

static void set(struct machine *m, unsigned reg, struct term value)
{
	if (reg != A64_NO_REG)
		machine_set(m, reg, value);
}

static struct term result_of(const struct machine *m, const struct a64 *insn)
{
	struct term old = get(m, insn->regs[0]), index = get(m, insn->index);
	switch (insn->op) {
	case A64_CONSTANT:
	case A64_ADDRESS:
		return term_constant(insn->value);
	case A64_INSERT:
		if (old.base != TERM_CONSTANT)
			return unknown;
		return term_constant(((uint64_t)old.offsets[0] & insn->kept) | insn->value);
	case A64_ADD:
		return term_plus(get(m, insn->base), (int64_t)insn->value);
	case A64_ADD_SCALED:
		if (index.base != TERM_CONSTANT)
			return unknown;
		return term_plus(get(m, insn->base), (int64_t)((uint64_t)index.offsets[0] * insn->value));
	default:
		return unknown;
	}
}

static void execute(struct machine *m, const struct a64 *insn)
{
	struct term base = get(m, insn->base), address = term_plus(base, (int64_t)insn->value);
	struct term result = result_of(m, insn);
	for (size_t i = 0; i < 2; i++, address = term_plus(address, WORD)) {
		// Only what a caller needs back is worth one of the few stores that are remembered.
		struct term value = get(m, insn->regs[i]);
		if (insn->op != A64_STORE)
			set(m, insn->regs[i], insn->op == A64_LOAD ? machine_load(m, address) : result);
		else if (value.base < REG_COUNT && REGS_CALLERS >> value.base & 1)
			machine_store(m, address, value);
	}
	if (insn->writeback)
		set(m, insn->base, term_plus(base, insn->writeback));
}

static bool addresses_by_fp(const struct machine *m, const struct a64 *insn)
{
	return (insn->op == A64_LOAD || insn->op == A64_STORE) && insn->base == REG_FP &&
	       insn->value + MAX_LOCALS_SIZE < 2 * (uint64_t)MAX_LOCALS_SIZE &&
	       term_is_plain(&m->regs[REG_FP], REG_FP);
}

bool machine_step(struct machine *m, const struct code_reader *reader, struct transfer *transfer_out)
{
	uint8_t bytes[A64_SIZE];
	struct a64 insn;
	if (!a64_decode(bytes, reader->read(reader->context, m->pc, bytes, sizeof(bytes)), m->pc, &insn))
		return false;

	m->pc += A64_SIZE;
	m->addressed_by_fp |= addresses_by_fp(m, &insn);
	bool returns_by_jump = insn.flow == FLOW_JUMP && insn.base == A64_LR;
	*transfer_out =
		(struct transfer){ returns_by_jump ? FLOW_RETURN : insn.flow,
				   a64_is_direct(&insn) ? term_constant(insn.value) : get(m, insn.base) };
	if (insn.flow == FLOW_CALL)
		machine_forget_scratch_registers(m);
	else if (insn.flow == FLOW_NEXT)
		execute(m, &insn);
	return true;
}
