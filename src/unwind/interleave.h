/*
 * Puts an interpreter's frames, which live off the machine stack, among the native ones.
 *
 * A stepper lists them, innermost first, from its begin. Each names an anchor: the machine frame
 * that is running it. They go in when the walk steps out of that anchor. Those whose anchor is never reached
 * go in last, so a stack that is cut or broken still has all of them.
 */
#pragma once

#include "unwind/walk.h"

/* How an interpreted frame finds its anchor. All zeroes means the same anchor as the next frame listed. */
struct native_anchor {
	uint64_t stack_addr; // Any address in the anchor's part of the stack: a local variable, or walk_sp.
	bool hidden; // It is only the interpreter's loop, so the frames that it runs replace it.
};

/** Takes its own hold on @p function. */
void interleave_source(struct walk *walk, struct function *function, uint32_t line, struct tier tier,
		       struct native_anchor anchor);
void interleave_mark(struct walk *walk, enum walk_mark mark, struct native_anchor anchor);

/** The innermost frame that still waits, if its anchor has this part of the stack; else NULL. */
struct frame *interleave_next_in(struct walk *walk, uint64_t start_addr, uint64_t end_addr);
