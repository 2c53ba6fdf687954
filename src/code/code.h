/*
 * A code version: one compilation of one function, generated or native.
 *
 * Its maker fills it in, and leaves it alone once a frame or a claim refers to it.
 *
 * Source positions form a tree of sites. A site is a line in a function; if that function was inlined,
 * its caller is the site of the call. Spans say which site each stretch of instructions came from.
 */
#pragma once

#include "base/vec.h"
#include "code/function.h"
#include "code/tier.h"

enum {
	CODE_MAX_BYTES = 16 << 20, // Larger code keeps its name but not its bytes.
	CODE_MAX_INLINE_DEPTH = 256,
};

#define NO_SITE UINT32_MAX

struct code_site {
	struct function *function;
	uint32_t line; // 0 if unknown.
	uint32_t caller; // An earlier site, or NO_SITE.
	uint32_t column; // From 1, in a function to which a source map may yet apply; else 0.
	struct function *nameless; // Held, or NULL: the file and line, where they are not this function's.
};

/* Runs from its offset up to the next span's. */
struct code_span {
	uint32_t offset;
	uint32_t site; // NO_SITE: the code's own function, at an unknown line.
};

/* What a compiler says for certain of code whose spans may be guesses. inlining.h makes use of them. */
struct code_fact {
	enum code_fact_kind {
		FACT_SAFEPOINT =
			1, // A call returns to the offset, or a poll begins there; the value is its site.
		FACT_TRAP, // Likewise for a call that never returns, made when a check has failed.
		FACT_NULL_CHECK, // If the instruction at the offset faults, the code goes on at the value.
		FACT_BODY, // The prologue ends at the offset.
		FACT_UNSEEN_CALL, // The function of the value, a site, has a call of which no site tells.
		FACT_STRAY_SITE, // The compiler gave the value, a site, to instructions from anywhere.
		FACT_CHECK, // The value is the site of the instruction at the offset. Each loop has one of
			    // its own.
		FACT_PLAIN_LOOP, // The loop whose poll begins at the offset has no unseen call.
	} kind;
	uint32_t offset, value;
};

struct code {
	struct shared shared;
	struct function *function;
	struct tier tier;
	char *announced_name; // As its producer spelled it, from xmalloc; NULL if the function has that name.
	uint64_t start; // The address that the bytes were made for; in a file, the ELF virtual address.
	uint32_t size;
	bool coarse; // Spans are known only at calls and safepoints, and are guesses in between.
	bool short_lived; // Others come and go at its address, so it names no earlier sample.
	uint64_t compiled_ns; // 0 if unknown.
	uint8_t *bytes; // All of them, from xmalloc, or NULL.
	VEC(struct code_site) sites;
	VEC(struct code_span) spans; // By offset.
	VEC(struct code_fact) facts;

	// The producer's unwind data: .eh_frame, and the address that its relative pointers assume.
	struct {
		uint8_t *bytes;
		uint32_t size;
		uint64_t address;
	} eh_frame;
};

/** Takes a hold of its own on @p function. The caller is the one holder of the result. */
struct code *code_create(struct function *function, struct tier tier, uint64_t start, uint32_t size);

static inline struct code *code_hold(struct code *code)
{
	shared_hold(&code->shared);
	return code;
}

/** Accepts NULL. */
void code_drop(struct code *code);
DEFINE_SCOPED_WITH(code, code_drop);

/** Takes a hold of its own on @p function. A @p caller that is not an earlier site counts as NO_SITE. */
uint32_t code_add_site(struct code *code, struct function *function, uint32_t line, uint32_t caller);

/** Add spans by rising offset. One at the offset of the last replaces it; one before it is ignored. */
void code_add_span(struct code *code, uint32_t offset, uint32_t site);

/** The innermost site of the instruction that holds @p offset, or NO_SITE. */
uint32_t code_site_at(const struct code *code, uint32_t offset);

bool code_has_columns(const struct code *code);

/** Makes one site of those that are alike, and one span of neighbours that then have the same. */
void code_merge_sites(struct code *code);

/* The name of an address that some code calls or jumps to. */
struct call_target {
	uint64_t address;
	char *name;
};

struct call_targets {
	struct call_target *items;
	size_t count, capacity;
};

void call_targets_deinit(struct call_targets *targets);
