/*
 * Puts an interpreter's frames, which live off the machine stack, among the native ones.
 *
 * A stepper lists them, innermost first, from its begin or its step. Each names a host: the machine frame
 * that is running it. They go in when the walk steps out of that host. Those whose host is never reached
 * go in last, so a stack that is cut or broken still has all of them.
 */
#pragma once

#include "unwind/walk.h"

/* How an interpreted frame finds its host. All zeroes means the same host as the next frame listed. */
struct host_frame {
	uint64_t stack_addr; // Any address in the host's part of the stack: a local variable, or walk_sp.
	bool hidden; // It is only the interpreter's loop, so its guests take its place and its self time.
};

/** Takes its own hold on @p function. */
void interleave_source(struct walk *walk, struct function *function, uint32_t line, struct tier tier,
		       struct host_frame host);
void interleave_mark(struct walk *walk, enum walk_mark mark, struct host_frame host);

/** The innermost frame that still waits, if its host has this part of the stack; else NULL. */
struct frame *interleave_guest_of(struct walk *walk, uint64_t start_addr, uint64_t end_addr);
