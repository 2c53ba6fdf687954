/*
 * A body is what a frame executes: a bytecode array, or compiled code in the heap. Frames are named from
 * their bodies, which only a full collection moves, and never from the closure alone: a young closure's
 * address can mean another function a few milliseconds later.
 */
#pragma once

#include "runtime/vm/v8/positions.h"

enum v8_body_kind {
	BODY_BYTECODE,
	BODY_BASELINE,
	BODY_OPTIMIZED,
	BODY_INTERPRETER, // A copy of the interpreter's entry, or a jump to some builtin.
	BODY_REGEXP,
	BODY_OTHER,
};

enum { V8_SEAL_PARTS = 5, V8_HINTS = 3 };

/* The few stretches of memory that tell a body from any later one at its address, and their hash. */
struct v8_seal {
	struct {
		uint64_t remote_addr;
		uint32_t size;
	} parts[V8_SEAL_PARTS];
	unsigned count;
	uint64_t hash;
};

struct v8_body {
	enum v8_body_kind kind;
	struct code *code; // For bytecode, it only holds the lines, and starts at the array's tagged address.
	uint64_t shared, bytecode; // Each 0 where it does not apply.
	struct v8_script_dates script; // The newest that it names. Never seen, if it has none.
	struct v8_seal seal;

	// A regular expression's code is plain "[regexp]". A frame may reveal its pattern later.
	struct {
		uint64_t object, source; // Its Code, and the string that it was named from.
		uint64_t read_ns;
		struct code *named; // Or NULL.
	} regexp;

	// For the cache.
	uint64_t since_ns, confirmed_ns; // It was in place at both times.
	uint64_t lost_ns; // It was gone by then; 0 if not.
	uint64_t alive_ns; // It was in place after a sample that surely ran it, at this time.
	uint64_t ran_ns; // The last sample that it was in,
	uint64_t closure; // and the closure that it was last confirmed with.
};

struct v8_body_reader {
	struct v8_scripts scripts;
	struct v8_bytecode_sizes bytecode_sizes;
};

/* Words of a frame that may lead to its function: the closure, then the places of a feedback vector. */
struct v8_hints {
	uint64_t words[V8_HINTS];
	uint64_t callee; // In a prologue the frame is still the caller's, and this is the closure.
};

/** These give NULL for what is not, or is no longer, such a body. */
struct v8_body *v8_read_bytecode(struct v8_body_reader *reader, uint64_t bytecode,
				 const struct v8_hints *hints);
struct v8_body *v8_read_compiled(struct v8_body_reader *reader, uint64_t stream,
				 const struct v8_hints *hints);

void v8_body_destroy(struct v8_body *body);
DEFINE_SCOPED(v8_body);

/** Whether the body is still what it was when it was read. */
bool v8_body_is_intact(const struct v8_heap *heap, const struct v8_body *body, uint64_t closure);

/** The Code object of an optimized body, or 0 if that has gone. */
uint64_t v8_optimized_object(const struct v8_heap *heap, const struct v8_body *body);

/** Names a regular expression's body, if one of the @p words is its pattern. */
void v8_body_learn_pattern(const struct v8_heap *heap, struct v8_body *body, const uint64_t *words,
			   size_t count);

/** The last instruction stream that begins between @p floor and @p remote_addr, or 0. */
uint64_t v8_stream_before(const struct v8_heap *heap, uint64_t remote_addr, uint64_t floor);

/** Whether the instructions of @p stream include @p remote_addr. */
bool v8_stream_holds(const struct v8_heap *heap, uint64_t stream, uint64_t remote_addr);
