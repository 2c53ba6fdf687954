/* A value that is known only in terms of the registers and memory at some earlier instruction. */
#pragma once

#include "arch/regs.h"

/* What a term can begin with, besides a register. */
enum {
	TERM_UNKNOWN = REG_COUNT,
	TERM_CONSTANT,
	TERM_LOST_SP, // A stack pointer that cannot be evaluated. Its pushes and pops still pair up.
};

enum { TERM_MAX_LOADS = 2 };

/* The base plus offsets[0]; then, for each load, the word at that address plus the next offset. */
struct term {
	uint32_t base, loads;
	int64_t offsets[TERM_MAX_LOADS + 1];
};

static inline struct term term_unknown(void)
{
	return (struct term){ TERM_UNKNOWN };
}

static inline struct term term_constant(uint64_t value)
{
	return (struct term){ TERM_CONSTANT, .offsets = { (int64_t)value } };
}

/** The value of a constant, or else 0. */
static inline uint64_t term_value(struct term term)
{
	return term.base == TERM_CONSTANT ? (uint64_t)term.offsets[0] : 0;
}

static inline bool term_is_plain(const struct term *term, unsigned base)
{
	return term->base == base && !term->loads;
}

static inline struct term term_plus(struct term term, int64_t amount)
{
	if (term.base != TERM_UNKNOWN)
		term.offsets[term.loads] = (int64_t)((uint64_t)term.offsets[term.loads] + (uint64_t)amount);
	return term;
}

static inline struct term term_plus_scaled(struct term term, struct term index, uint64_t scale)
{
	return index.base == TERM_CONSTANT ? term_plus(term, (int64_t)(term_value(index) * scale))
					   : term_unknown();
}

static inline struct term term_and(struct term term, uint64_t mask)
{
	return term.base == TERM_CONSTANT ? term_constant(term_value(term) & mask) : term_unknown();
}
