/* Works out how to leave a frame that has no unwind data, by following its instructions. */
#pragma once

#include "arch/term.h"

enum { MAX_FRAME_RULES = 4 };

/* The caller's registers, in terms of those at the pc that was analysed. */
struct frame_rule {
	// If not 0, the code does not return but jumps here, into native code. These are the registers there.
	uint64_t joins;
	struct term regs[REG_COUNT];
};

struct frame_rules {
	struct frame_rule rules[MAX_FRAME_RULES]; // The likeliest first.
	size_t count;
	bool addresses_by_fp; // The code keeps values just below where the frame pointer points.
};

struct code_reader {
	/** @return How many bytes could be read. */
	size_t (*read)(void *context, uint64_t address, uint8_t *bytes, size_t size);

	/** Whether @p address has unwind data, so that there is no need to follow it. */
	bool (*is_described)(void *context, uint64_t address);
	void *context;
	uint64_t end; // Where the function ends, or 0: a call that is the last instruction does not return.
};

/** Follows the code from @p pc to where it returns. A rule is a candidate: check the address it gives. */
void frame_rules_to_return(const struct code_reader *reader, uint64_t pc, struct frame_rules *rules_out);

/** Follows the code from its entry to @p pc, which serves a function that never returns. */
bool frame_rule_from_entry(const struct code_reader *reader, uint64_t entry, uint64_t pc,
			   struct frame_rule *rule_out);

/** Likewise finds how far the frame pointer is above the stack pointer at @p pc, if that is constant. */
bool frame_fp_height(const struct code_reader *reader, uint64_t entry, uint64_t pc, uint64_t *height_out);

/** Whether the rule is that of a frame with the usual frame pointer. */
static inline bool frame_rule_uses_fp(const struct frame_rule *rule)
{
	const struct term *pc = &rule->regs[REG_PC], *fp = &rule->regs[REG_FP];
	return !rule->joins && pc->base == REG_FP && pc->loads == 1 && pc->offsets[0] == sizeof(uint64_t) &&
	       fp->base == REG_FP && fp->loads == 1 && fp->offsets[0] == 0;
}
