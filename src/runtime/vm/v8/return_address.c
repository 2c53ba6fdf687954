#include "runtime/vm/v8/return_address.h"

#include "arch/code_window.h"
#include "arch/emulator.h"

enum { MAX_INSTRUCTIONS = 256, WORD = 8 };

static const struct v8_return_place in_frame = { RETURN_IN_FRAME };

/* Where the sample has @p address. For one that the code computes, the word that it replaces will do. */
static struct v8_return_place place_of(struct term address, struct term slot)
{
	if (address.base == TERM_UNKNOWN && term_is_plain(&slot, REG_SP) && slot.offsets[0] >= 0)
		return (struct v8_return_place){ RETURN_ON_STACK, (unsigned)slot.offsets[0] };
	if (address.base == TERM_UNKNOWN)
		return (struct v8_return_place){ RETURN_NEAR_SP };
	if (address.base == REG_SP && address.loads == 1 && address.offsets[0] >= 0)
		return (struct v8_return_place){ RETURN_ON_STACK, (unsigned)address.offsets[0] };
	if (address.base < REG_COUNT && !address.loads && !address.offsets[0])
		return (struct v8_return_place){ RETURN_IN_REGISTER, address.base };
	return in_frame;
}

static struct v8_return_place place_after(struct emulator *emulator, int64_t pushed)
{
	return place_of(emulator_return_address(emulator, pushed),
			term_plus(emulator->state.regs[REG_SP], pushed));
}

/* Whether it set @p reg to @p source, give or take an offset. */
static bool derives(const struct insn_effect *effect, unsigned reg, unsigned source)
{
	return (effect->written & ~effect->loaded) >> reg & 1 && effect->source == source;
}

/* A link register is free for other uses only while the frame holds the return address. */
static bool needs_frame(const struct insn_effect *effect)
{
	bool restores_link = effect->loaded >> REG_RETURN & 1 && effect->source == REG_SP;
	return effect_restores(effect, REG_FP) || derives(effect, REG_SP, REG_FP) ||
	       (effect->written >> REG_RETURN & 1 && !restores_link);
}

static bool begins_frame(const struct insn_effect *effect)
{
	return derives(effect, REG_FP, REG_SP) || effect->stored >> REG_RETURN & 1 ||
	       (effect->stored >> REG_FP & 1 && derives(effect, REG_SP, REG_SP));
}

/* @param locals_are_own The code never uses its caller's frame, as builtins do. */
static struct v8_return_place look_ahead(const uint8_t *bytes, size_t size, size_t offset,
					 bool locals_are_own)
{
	struct code_window code = { HOST_MACHINE, .address = 0, bytes, size };
	CLEANUP(emulator_deinit) struct emulator emulator;
	emulator_init(&emulator, (struct emulator_input){ code_window_read, .context = &code }, offset,
		      MAX_INSTRUCTIONS);

	struct v8_return_place guess = in_frame;
	bool has_called = false;
	while (emulator_has_path(&emulator)) {
		struct term sp = emulator.state.regs[REG_SP];
		const struct insn_effect *effect = emulator_step(&emulator);
		if (effect->flow == FLOW_CALL) {
			// Code aborts with or without a frame, so a call that does not return is no proof.
			if (!emulator_has_path(&emulator) || emulator_step(&emulator)->flow != FLOW_TRAP)
				return in_frame;
			guess = in_frame;
			has_called = true;
		}
		if (needs_frame(effect) || (locals_are_own && effect->uses_local))
			return in_frame;
		if (effect->flow == FLOW_RETURN)
			return place_of(effect->target, sp);
		if (begins_frame(effect) || effect->loaded >> REG_RETURN & 1)
			return place_after(&emulator, WORD);
		if (!effect_has_target(effect))
			continue;

		if (effect->is_direct && term_value(effect->target) < size) {
			emulator_follow(&emulator, term_value(effect->target));
		} else if (effect->flow == FLOW_JUMP && effect->is_direct) {
			return place_after(&emulator, 0);
		} else if (effect->flow == FLOW_JUMP && !has_called) {
			guess = place_after(&emulator, 0); // It may be a switch, and no tail call.
		}
	}
	return guess;
}

struct v8_return_place v8_find_return(const uint8_t *bytes, size_t size, size_t offset)
{
	return look_ahead(bytes, size, offset, false);
}

struct v8_return_place v8_find_optimized_return(const uint8_t *bytes, size_t size, size_t offset)
{
	return look_ahead(bytes, size, offset, true);
}

struct v8_return_place v8_find_baseline_return(const uint8_t *bytes, size_t size, size_t offset)
{
	struct code_window code = { HOST_MACHINE, .address = 0, bytes, size };
	CLEANUP(emulator_deinit) struct emulator emulator;
	emulator_init(&emulator, (struct emulator_input){ code_window_read, .context = &code }, 0,
		      MAX_INSTRUCTIONS);

	// Its first call makes the frame, or fills in one that it has begun itself.
	struct v8_return_place at_entry = place_after(&emulator, 0);
	while (emulator_has_path(&emulator) && emulator.state.pc < offset) {
		const struct insn_effect *effect = emulator_step(&emulator);
		if (effect->flow == FLOW_CALL || derives(effect, REG_FP, REG_SP))
			return in_frame;
	}
	return emulator.state.pc < offset ? in_frame : at_entry;
}
