#include "arch/emulator.h"
#include "arch/x86_64/decode.h"

enum { WORD = 8 };

static struct term address_of(const struct emulator *emulator, const struct x64 *insn)
{
	if (insn->has_index)
		return term_unknown();
	return term_plus(insn->base == X64_PC ? term_constant(emulator->state.pc)
					      : emulator_get(emulator, insn->base),
			 insn->displacement.value);
}

static struct term read_operand(struct emulator *emulator, const struct x64 *insn, unsigned operand)
{
	if (operand == X64_IMMEDIATE)
		return term_constant((uint64_t)insn->immediate.value);
	if (insn->width != WORD)
		return term_unknown();
	return operand == X64_MEMORY ? emulator_load(emulator, address_of(emulator, insn))
				     : emulator_get(emulator, operand);
}

/* A store of less than a word cannot be that of an address. Some fences are such a store to the stack. */
static void write_result(struct emulator *emulator, const struct x64 *insn, struct term value)
{
	if (insn->to == X64_MEMORY && insn->width == WORD)
		emulator_store(emulator, address_of(emulator, insn), value);
	else if (insn->width == WORD)
		emulator_set(emulator, insn->to, value);
	else
		emulator_set(emulator, insn->to, term_and(value, UINT32_MAX));
}

static struct term pop(struct emulator *emulator, int64_t extra_bytes)
{
	struct term top = emulator->state.regs[REG_SP];
	emulator_set(emulator, REG_SP, term_plus(top, WORD + extra_bytes));
	return emulator_take(emulator, top);
}

static uint64_t bit_of(unsigned operand)
{
	return operand < REG_COUNT ? UINT64_C(1) << operand : 0;
}

static void execute(struct emulator *emulator, const struct x64 *insn)
{
	struct insn_effect *effect = &emulator->effect;
	enum x64_op op = insn->width >= sizeof(uint32_t) ? insn->op : X64_OTHER;
	struct term from = op == X64_OTHER || op == X64_COMPARE ? term_unknown()
								: read_operand(emulator, insn, insn->from);
	switch (op) {
	case X64_MOVE:
		write_result(emulator, insn, from);
		if (insn->to == X64_MEMORY)
			effect->stored = bit_of(insn->from);
		else if (insn->from == X64_MEMORY)
			effect->loaded = bit_of(insn->to);
		else if (insn->from < REG_COUNT)
			effect->source = insn->from;
		break;
	case X64_LEA:
		write_result(emulator, insn, address_of(emulator, insn));
		break;
	case X64_ADD:
	case X64_SUB:
		write_result(emulator, insn,
			     term_plus_scaled(read_operand(emulator, insn, insn->to), from,
					      op == X64_ADD ? 1 : -1));
		break;
	case X64_AND:
		write_result(emulator, insn,
			     from.base == TERM_CONSTANT
				     ? term_and(read_operand(emulator, insn, insn->to), term_value(from))
				     : term_unknown());
		break;
	case X64_PUSH:
		emulator_set(emulator, REG_SP, term_plus(emulator->state.regs[REG_SP], -WORD));
		emulator_store(emulator, emulator->state.regs[REG_SP], from);
		effect->stored = bit_of(insn->from);
		effect->source = REG_SP;
		break;
	case X64_POP:
		write_result(emulator, insn, pop(emulator, 0));
		effect->loaded = bit_of(insn->to);
		effect->source = REG_SP;
		break;
	case X64_LEAVE:
		emulator_set(emulator, REG_SP, emulator->state.regs[REG_FP]);
		emulator_set(emulator, REG_FP, pop(emulator, 0));
		effect->loaded = bit_of(REG_FP);
		effect->source = REG_FP;
		break;
	default:
		for (unsigned regs = insn->clobbered; regs; regs &= regs - 1)
			emulator_set(emulator, (unsigned)__builtin_ctz(regs), term_unknown());
	}
}

bool emulate_insn(struct emulator *emulator, const uint8_t *bytes, size_t size)
{
	struct insn_effect *effect = &emulator->effect;
	struct x64 insn;
	if (insn_is_data(bytes, size) || !x64_decode(bytes, size, &insn))
		return false;

	emulator->state.pc += insn.size;
	effect->flow = insn.flow;
	effect->source = insn.base;
	effect->uses_local = insn.base == REG_FP && insn.displacement.value < 0 &&
			     insn.displacement.value > -EMULATOR_MAX_LOCALS_SIZE;
	if (insn.flow == FLOW_NEXT) {
		execute(emulator, &insn);
	} else if (insn.flow == FLOW_RETURN) {
		effect->target = pop(emulator, insn.immediate.value);
	} else if (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH) {
		effect->is_direct = insn.from == X64_IMMEDIATE;
		effect->target = term_plus(read_operand(emulator, &insn, insn.from),
					   effect->is_direct ? (int64_t)emulator->state.pc : 0);
	}
	return true;
}
