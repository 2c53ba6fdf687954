/* Reads the chain of frames of a PHP that stands still. */
#pragma once

#include "runtime/vm/php/layout.h"

enum php_frame_kind {
	PHP_FRAME_USER,
	PHP_FRAME_INTERNAL, // Of a function written in C.
	PHP_FRAME_FRAMELESS, // The same, if the call that the next frame made last has not yet returned.
	PHP_FRAME_FIBER, // The frames beyond it resumed the fiber, and are on another machine stack.
	PHP_FRAME_GAP, // It stands for frames that could not be read.
};

/* An instruction of bytecode. */
struct php_op {
	uint64_t remote_addr;
	uint32_t line; // 0 unless it is one of its frame's function.
};

struct php_frame {
	enum php_frame_kind kind;
	bool is_entry; // The outermost of those that one call of the interpreter runs.
	bool is_delegating; // A generator that waits in `yield from`.
	uint64_t remote_addr, function_addr;
	uint64_t handler; // The C function of an internal one.
	struct php_op saved; // As of its last call.

	// These are left to the caller.
	struct php_op running; // Of the innermost, by the sample's register.
	uint64_t callee_addr; // Likewise: a frame that it is entering, or that is returning to it; or 0.
	struct function *function; // NULL if it could not be named.
	uint64_t stamp;
	bool is_traced;
};

struct php_frames {
	struct php_frame *items;
	size_t count, capacity;
};

/** Lists at most @p limit frames, innermost first, without yet reading their functions. */
void php_read_frames(const struct php_vm *vm, const struct regs *regs, size_t limit,
		     struct php_frames *frames);

/** Gives those frames their kinds, and drops the ones that run nothing. */
void php_classify_frames(const struct php_vm *vm, size_t limit, struct php_frames *frames);

/** Whether the function of a user frame has an instruction at @p op. */
bool php_frame_has_op(const struct php_vm *vm, const struct php_frame *frame, uint64_t op);

/** The line of the `yield from` in which a delegating generator waits, or 0. */
uint32_t php_delegating_line(const struct php_vm *vm, const struct php_frame *frame);

/** False unless the last call of @p caller was of an internal function that gets no frame from PHP. */
bool php_frameless_callee(const struct php_vm *vm, const struct php_frame *caller,
			  struct php_frame *callee_out);
