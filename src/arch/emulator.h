/*
 * Runs instructions on terms in place of values, as far as they bear on the stack.
 *
 * Each register begins as itself, so that what is learnt holds for every sample at that pc. A user with one
 * sample in hand may put its values in as constants. No condition is evaluated: a branch falls through, a
 * call is taken to return, and a jump ends the path. The user says which targets to follow as well:
 *
 *	while (emulator_has_path(&emulator)) {
 *		const struct insn_effect *effect = emulator_step(&emulator);
 *		if (effect_has_target(effect) && is_wanted(effect->target))
 *			emulator_follow(&emulator, term_value(effect->target));
 *	}
 */
#pragma once

#include "arch/insn.h"
#include "arch/term.h"
#include "base/map.h"
#include "base/vec.h"

enum { EMULATOR_MAX_SLOTS = 48, EMULATOR_MAX_LOCALS_SIZE = 4096 };

struct emulator_input {
	/** @return How many bytes could be read. */
	size_t (*read_code)(void *context, uint64_t address, uint8_t *bytes, size_t size);

	/** Optional: the word at a constant address to which nothing has been stored. */
	struct term (*read_stack)(void *context, uint64_t address);
	void *context;
};

/* How far one path through the code has got. */
struct cpu_state {
	uint64_t pc;
	struct term regs[REG_COUNT];
	bool crossed_call;
	unsigned sp_age; // Instructions of FLOW_NEXT since, and with, the last that set the stack pointer.
	unsigned slot_count;
	struct stack_slot {
		struct term address, value;
	} slots[EMULATOR_MAX_SLOTS]; // The whole words that it has stored on the stack.
};

/* What one instruction did. */
struct insn_effect {
	enum insn_flow flow; // FLOW_TRAP if there was none.
	bool is_direct; // The target is part of the instruction.
	bool is_repeated; // A jump or branch that has been met before, which ends the path.
	bool uses_local; // It addresses memory where a function with a frame pointer has its variables.
	uint8_t source; // The register that it copied or took an address from, or REG_COUNT.
	uint64_t written, loaded, stored; // A bit for each register that it set, set from memory, or saved.
	struct term target; // Of a jump, a branch or a return.
};

struct emulator {
	struct emulator_input input;
	unsigned budget; // The instructions that may still be run, on all paths together.
	bool path_ended;
	VEC(struct cpu_state *) waiting; // The last is taken first.
	struct map marks; // By pc, so that no loop is run twice.
	struct insn_effect effect; // Of the last instruction,
	struct cpu_state state; // and what that left.
};

void emulator_init(struct emulator *emulator, struct emulator_input input, uint64_t pc, unsigned budget);
void emulator_deinit(struct emulator *emulator);

/** Takes up a waiting path if this one has ended. @return False if no path is left, or no budget. */
bool emulator_has_path(struct emulator *emulator);

/** Runs the instruction at the path's pc. A return pops its address. */
const struct insn_effect *emulator_step(struct emulator *emulator);

/** Has a path go on from this state at @p pc, as soon as the present one has ended. */
void emulator_follow(struct emulator *emulator, uint64_t pc);

/** Puts the present path behind all that are waiting. */
void emulator_postpone(struct emulator *emulator);

/** A word of memory as it would be by now. */
struct term emulator_load(struct emulator *emulator, struct term address);

/** The return address, if the function has pushed just @p pushed bytes since it was called. */
struct term emulator_return_address(struct emulator *emulator, int64_t pushed);

static inline bool effect_has_target(const struct insn_effect *effect)
{
	return (effect->flow == FLOW_JUMP || effect->flow == FLOW_BRANCH) && !effect->is_repeated;
}

/** Whether it loaded @p reg by way of the stack pointer or the frame pointer. */
static inline bool effect_restores(const struct insn_effect *effect, unsigned reg)
{
	return effect->loaded >> reg & 1 && (effect->source == REG_SP || effect->source == REG_FP);
}

/* For the CPU's file. A register from REG_COUNT on stands for one that is not tracked. */

/** Each CPU has its own. It moves the pc on and fills in the effect. @return False if there is none. */
bool emulate_insn(struct emulator *emulator, const uint8_t *bytes, size_t size);

void emulator_set(struct emulator *emulator, unsigned reg, struct term value);
void emulator_store(struct emulator *emulator, struct term address, struct term value);

/** Loads a word that is being popped, and makes room for another. */
struct term emulator_take(struct emulator *emulator, struct term address);

static inline struct term emulator_get(const struct emulator *emulator, unsigned reg)
{
	return reg < REG_COUNT ? emulator->state.regs[reg] : term_unknown();
}
