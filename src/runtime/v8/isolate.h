/*
 * An isolate is one instance of V8: the main thread's, or a worker's. It begins with tables that generated
 * code uses. Their offsets depend on the build, so they are found by what they hold.
 */
#pragma once

#include "process/process.h"
#include "runtime/v8/positions.h"

/** The isolate that generated code with these registers runs in, or 0. */
uint64_t v8_isolate_of_regs(const struct v8_heap *heap, const struct regs *regs);

/** The isolate that owns the heap page around @p remote_addr, or 0. */
uint64_t v8_isolate_of_page(const struct v8_heap *heap, uint64_t remote_addr);

enum { V8_PAGE_SIZE = 256 << 10, V8_ISOLATE_WORDS = 12 << 10 };

struct v8_isolate {
	uint64_t remote_addr;
	uint64_t words[V8_ISOLATE_WORDS];
	size_t builtin_count;
	const uint64_t *builtin_entries, *builtin_codes; // By id: first instructions, and Code objects.
	const uint64_t *script_list;
};

/** A copy for the caller to free. NULL if it, or the objects that it leads to, do not fit the layout. */
struct v8_isolate *v8_isolate_read(const struct v8_heap *heap, uint64_t remote_addr);

/**
 * Meets the newest scripts in an isolate's list, back to the one with @p known_id.
 * @return The highest id so far.
 */
int32_t v8_meet_new_scripts(struct v8_scripts *scripts, uint64_t script_list, int32_t known_id);

/** Indexes the functions of all its scripts. */
void v8_isolate_index(const struct v8_isolate *isolate, struct v8_scripts *scripts);

/** Looks for the table in the file of @p mapping, and leaves @p sizes alone if it is not there. */
void v8_isolate_bytecode_sizes(const struct v8_isolate *isolate, const struct mapping *mapping,
			       struct v8_bytecode_sizes *sizes);
