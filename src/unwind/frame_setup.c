/*
 * The instructions are read in the order of their addresses. That gets past what stops a search along the
 * paths: the indirect jump of a switch or an interpreter, and a call that never returns.
 */
#include "unwind/frame_setup.h"

#include "arch/emulator.h"
#include "code/extent.h"

enum { FUNCTION_ALIGNMENT = 16 };

/* What the frame pointer holds. */
enum fp_state {
	FP_UNKNOWN,
	FP_SAVED, // Still the caller's, which is now on the stack too.
	FP_OWN,
	FP_RESTORED, // The caller's again, until this run of instructions ends.
	FP_SCRATCH, // Any value.
};

struct scan {
	struct emulator emulator;
	enum fp_state state;
	uint64_t entry, restored_at;
	bool after_call; // With only padding since.
};

static bool ends_run(enum insn_flow flow)
{
	return flow == FLOW_JUMP || flow == FLOW_RETURN || flow == FLOW_TRAP;
}

static void forget_values(struct cpu_state *cpu)
{
	cpu->regs[REG_SP] = (struct term){ REG_SP };
	cpu->regs[REG_FP] = (struct term){ REG_FP };
	cpu->slot_count = 0;
}

static bool points_at_saved_fp(struct emulator *emulator)
{
	const struct term *fp = &emulator->state.regs[REG_FP];
	struct term saved = emulator_load(emulator, *fp);
	return term_is_plain(fp, REG_SP) && term_is_plain(&saved, REG_FP);
}

static enum fp_state next_state(struct scan *scan, const struct insn_effect *effect)
{
	if (effect->stored >> REG_FP & 1 && effect->source == REG_SP)
		return FP_SAVED;
	if (effect_restores(effect, REG_FP) && scan->state == FP_OWN)
		return FP_RESTORED;
	if (effect->written >> REG_FP & 1)
		return points_at_saved_fp(&scan->emulator) ? FP_OWN : FP_SCRATCH;
	if (scan->state == FP_RESTORED && ends_run(effect->flow))
		return FP_OWN;

	// Only a function that has set the frame pointer has any use for it.
	return scan->state == FP_UNKNOWN && effect->source == REG_FP ? FP_OWN : scan->state;
}

static const struct insn_effect *scan_step(struct scan *scan)
{
	struct cpu_state *cpu = &scan->emulator.state;
	uint64_t address = cpu->pc;
	const struct insn_effect *effect = emulator_step(&scan->emulator);
	if (cpu->pc == address) // Data.
		cpu->pc += INSN_ALIGNMENT;

	enum fp_state state = next_state(scan, effect);
	if (state == FP_SAVED && scan->state != FP_SAVED)
		scan->entry = address;
	if (state == FP_RESTORED && scan->state == FP_OWN)
		scan->restored_at = cpu->pc;
	scan->state = state;

	// A call that never returns may be followed by another function, which may be built another way.
	if (effect->flow == FLOW_NOP && scan->after_call && cpu->pc % FUNCTION_ALIGNMENT == 0) {
		scan->state = FP_UNKNOWN;
		scan->entry = 0;
	}
	scan->after_call = effect->flow == FLOW_CALL || (scan->after_call && effect->flow == FLOW_NOP);
	if (effect->flow != FLOW_NEXT || state == FP_OWN)
		forget_values(cpu);
	return effect;
}

static struct frame_setup look_ahead(struct scan *scan, bool returns)
{
	uint64_t pc = scan->emulator.state.pc;
	while (scan->state == FP_UNKNOWN) {
		const struct insn_effect *effect = scan_step(scan);
		if (scan->state == FP_UNKNOWN && effect->flow == FLOW_JUMP && effect->is_direct)
			return (struct frame_setup){ .jumps_to = term_value(effect->target) };
		if (ends_run(effect->flow) || scan->after_call)
			break;
	}
	return (struct frame_setup){ scan->state == FP_OWN, scan->state == FP_SAVED && !returns ? pc : 0 };
}

struct frame_setup frame_setup_at(const struct code_window *window, uint64_t pc, bool returns)
{
	size_t offset = pc - window->address;
	struct extent function;
	if (!returns && insn_is_prologue(window->bytes + offset, window->size - offset))
		return (struct frame_setup){ .entry = pc };
	if (!extent_find(window, offset, returns, &function))
		return (struct frame_setup){ 0 };

	struct scan scan = { 0 };
	emulator_init(&scan.emulator, (struct emulator_input){ code_window_read, .context = (void *)window },
		      window->address + function.start, UINT32_MAX);
	while (scan.emulator.state.pc < pc)
		scan_step(&scan);

	struct frame_setup setup = { 0 };
	if (scan.state == FP_OWN || scan.state == FP_SAVED)
		setup = (struct frame_setup){ scan.state == FP_OWN, scan.entry };
	else if (scan.state == FP_RESTORED)
		setup.entry = scan.restored_at;
	else if (scan.state == FP_UNKNOWN)
		setup = look_ahead(&scan, returns);
	emulator_deinit(&scan.emulator);
	return setup;
}
