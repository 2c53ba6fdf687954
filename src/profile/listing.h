/*
 * The instructions of one compilation, with their samples: what annotate and the viewer show.
 *
 * A row's site gives its source line and, through the site's callers, its inline chain (see code/code.h).
 * source.h finds the text of such a line.
 */
#pragma once

#include "arch/disasm.h"
#include "profile/tally.h"

struct listing_row {
	uint32_t offset, size;
	const char *mnemonic;
	const char *operands; // A direct target reads as a label such as "L3", a name, or else an address.
	const char *comment; // The name of an address among the other operands, or of sampled callees; or "".
	enum insn_flow flow;
	uint32_t label; // N if branches know this row as LN, counting from 1 at the top; else 0.
	uint32_t target_row; // Of a branch within the code, else PROFILE_NONE.
	bool named_target; // The operands end with the name of other code.
	uint32_t site; // In the code's sites, or NO_SITE.
	uint64_t self; // The samples that stopped here.
	uint64_t callees; // Those in what it called, or in the kernel on its behalf.
};

struct listing {
	const struct profile_code *code;
	VEC(struct listing_row) rows; // By offset. Empty if there is a problem.
	const char *problem; // Why there are no instructions, with the remedy; or NULL.
	struct intern_table strings;
};

/** @param code One with a cost in @p tally, whose profile must outlive the result. */
struct listing *listing_create(const struct tally *tally, uint32_t code, enum disasm_syntax syntax);
void listing_destroy(struct listing *listing);
DEFINE_SCOPED(listing);

/** The row of the instruction that holds @p offset, or PROFILE_NONE. */
uint32_t listing_row_at(const struct listing *listing, uint32_t offset);

/** The row that the samples of @p location, one of the listing's code, belong to, or PROFILE_NONE. */
uint32_t listing_row_of(const struct listing *listing, const struct profile_location *location);

/** Whether the row @p last branches back to the head of a loop, which is then its target_row. */
bool listing_closes_loop(const struct listing *listing, uint32_t last);
