#include "arch/aarch64/decode.h"
#include "arch/emulator.h"

enum { WORD = 8 };

static struct term result_of(const struct emulator *emulator, const struct a64 *insn)
{
	struct term base = emulator_get(emulator, insn->base);
	switch (insn->op) {
	case A64_CONSTANT:
	case A64_ADDRESS:
		return term_constant(insn->value);
	case A64_INSERT:
		return term_plus(term_and(emulator_get(emulator, insn->regs[0]), insn->kept),
				 (int64_t)insn->value);
	case A64_ADD:
		return term_plus(base, (int64_t)insn->value);
	case A64_ADD_SCALED:
		return term_plus_scaled(base, emulator_get(emulator, insn->index), insn->value);
	case A64_AND:
		return term_and(base, insn->value);
	default:
		return term_unknown();
	}
}

static void load_or_store(struct emulator *emulator, const struct a64 *insn)
{
	struct insn_effect *effect = &emulator->effect;
	struct term address = term_plus(emulator_get(emulator, insn->base), (int64_t)insn->value);
	effect->uses_local = insn->base == REG_FP && (int64_t)insn->value >= -EMULATOR_MAX_LOCALS_SIZE &&
			     (int64_t)insn->value < EMULATOR_MAX_LOCALS_SIZE;
	for (size_t i = 0; i < 2; i++, address = term_plus(address, WORD)) {
		unsigned reg = insn->regs[i];
		if (reg == A64_NO_REG)
			continue;
		if (insn->op == A64_STORE) {
			emulator_store(emulator, address, emulator_get(emulator, reg));
			effect->stored |= UINT64_C(1) << reg;
		} else {
			bool pops = insn->base == REG_SP && insn->writeback > 0;
			emulator_set(emulator, reg,
				     (pops ? emulator_take : emulator_load)(emulator, address));
			effect->loaded |= UINT64_C(1) << reg;
		}
	}
}

bool emulate_insn(struct emulator *emulator, const uint8_t *bytes, size_t size)
{
	struct insn_effect *effect = &emulator->effect;
	struct a64 insn;
	if (!a64_decode(bytes, size, emulator->state.pc, &insn))
		return false;

	emulator->state.pc += A64_SIZE;
	effect->flow = insn.flow == FLOW_JUMP && insn.base == A64_LR ? FLOW_RETURN : insn.flow;
	effect->source = insn.base;
	if (insn.flow == FLOW_CALL) {
		emulator_set(emulator, A64_LR, term_unknown());
	} else if (insn.flow != FLOW_NEXT) {
		effect->is_direct = a64_is_direct(&insn);
		effect->target =
			effect->is_direct ? term_constant(insn.value) : emulator_get(emulator, insn.base);
	} else if (insn.op == A64_LOAD || insn.op == A64_STORE) {
		load_or_store(emulator, &insn);
	} else {
		emulator_set(emulator, insn.regs[0], result_of(emulator, &insn));
		emulator_set(emulator, insn.regs[1], term_unknown());
	}
	if (insn.writeback)
		emulator_set(emulator, insn.base,
			     term_plus(emulator_get(emulator, insn.base), insn.writeback));
	return true;
}
