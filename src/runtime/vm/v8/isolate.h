/*
 * An isolate is one instance of V8: the main thread's, or a worker's. It begins with tables that generated
 * code uses. Their offsets depend on the build, so they are found by what they hold.
 */
#pragma once

#include "process/process.h"
#include "runtime/vm/v8/positions.h"

/** The isolate that generated code with these registers runs in, or 0. */
uint64_t v8_isolate_of_regs(const struct v8_heap *heap, const struct regs *regs);

/** The isolate that owns the heap page around @p remote_addr, or 0. */
uint64_t v8_isolate_of_page(const struct v8_heap *heap, uint64_t remote_addr);

/** One of the isolates that Node runs, or 0. @p mapping is of the image that holds V8. */
uint64_t v8_isolate_of_node(const struct v8_heap *heap, const struct mapping *mapping);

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

/* The last look at an isolate's list of scripts. */
struct v8_visit {
	uint64_t isolate, time_ns;
	int32_t last_script_id;
};

/** Meets the scripts that are new since the last look, in a list that is no older than @p read_ns. */
void v8_meet_new_scripts(struct v8_scripts *scripts, uint64_t script_list, uint64_t read_ns,
			 struct v8_visit *visit);

/** Indexes the functions of all its scripts. */
void v8_isolate_index(const struct v8_isolate *isolate, struct v8_scripts *scripts);

/** Looks for the table in the file of @p mapping, and leaves @p sizes alone if it is not there. */
void v8_isolate_bytecode_sizes(const struct v8_isolate *isolate, const struct mapping *mapping,
			       struct v8_bytecode_sizes *sizes);
