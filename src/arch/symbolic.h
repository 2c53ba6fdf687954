/* Runs instructions on terms in place of values, as far as they bear on the stack. */
#pragma once

#include "arch/frame_rule.h"
#include "arch/insn.h"

/* The base of a stack pointer that was computed. It cannot be evaluated, but a push and a pop still pair up.
 */
enum { TERM_SCRATCH = TERM_CONSTANT + 1, MAX_STORES = 24 };

struct machine {
	uint64_t pc;
	struct term regs[REG_COUNT];
	struct store {
		struct term address, value;
	} stores[MAX_STORES];
	size_t store_count;
	bool addressed_by_fp;
};

/* Where control goes from an instruction, besides on to machine.pc. */
struct transfer {
	enum insn_flow flow;
	struct term target; // Of a jump, a branch or a return.
};

void machine_init(struct machine *machine, uint64_t pc);

struct term machine_load(struct machine *machine, struct term address);
void machine_store(struct machine *machine, struct term address, struct term value);

/** Forgets a store that has been popped, to make room for others. */
void machine_discard(struct machine *machine, struct term address);
void machine_set(struct machine *machine, unsigned reg, struct term value);
void machine_forget_scratch_registers(struct machine *machine);

/**
 * Each CPU has its own. A call is taken to return, and a return pops its address.
 * @return False if there is no instruction.
 */
bool machine_step(struct machine *machine, const struct code_reader *reader, struct transfer *transfer_out);

static inline struct term term_constant(uint64_t value)
{
	return (struct term){ TERM_CONSTANT, .offsets = { (int64_t)value } };
}

static inline struct term term_plus(struct term term, int64_t amount)
{
	if (term.base != TERM_UNKNOWN)
		term.offsets[term.loads] = (int64_t)((uint64_t)term.offsets[term.loads] + (uint64_t)amount);
	return term;
}

static inline bool term_is_plain(const struct term *term, unsigned base)
{
	return term->base == base && !term->loads;
}
