/*
 * Scripts, and the functions in them. V8 describes a function, whatever closures and code it has, in a
 * SharedFunctionInfo: a "shared" for short.
 */
#pragma once

#include "base/cache.h"
#include "code/script.h"
#include "runtime/vm/v8/heap.h"

/* What is known of when a script was made. */
struct v8_script_dates {
	uint64_t absent_ns, seen_ns; // Between these two; the first may be 0.
	bool alone; // No other script was made between the first and this one.
	bool from_eval; // Known once its path is.
};

struct v8_script {
	uint64_t object;
	int32_t id; // Counts the scripts of an isolate.
	uint64_t source, name; // The strings from which the lines and the path were read.
	struct v8_script_dates dates;
	uint64_t used_ns;
	char *path; // NULL until it is asked for.
	bool is_transpiled; // By Deno.
	int32_t line_offset;
	VEC(uint32_t) line_starts; // Empty if the source cannot be read.
	uint32_t length;
	struct script *described; // Held. NULL if no source map can apply to it.
	unsigned failed_reads;
	uint64_t retry_ns;
};

struct v8_scripts {
	const struct v8_heap *heap;
	struct process_files *files; // Held; may be NULL.
	char *deno_cache; // NULL unless this is Deno.
	struct map by_object;
	uint64_t checked_ns; // When those that had gone were last forgotten.
	struct cache function_by_hash;
	struct cache hash_by_identity;

	// Bytecode has no pointer back to its function. These are hints, to be checked before use.
	struct cache shared_by_bytecode;
	uint64_t next_index_ns;
};

void v8_scripts_deinit(struct v8_scripts *scripts);

/** Forgets what has gone, is idle or is too much, which ends the life of every pointer to a script. */
void v8_scripts_sweep(struct v8_scripts *scripts, uint64_t now_ns);

/** Notes that a Script object exists now. */
struct v8_script *v8_scripts_meet(struct v8_scripts *scripts, uint64_t object);

/* Where some code came from. Both are borrowed until the next sweep. */
struct v8_origin {
	struct function *function;
	const struct v8_script *script;
};

bool v8_origin_of(struct v8_scripts *scripts, uint64_t shared, struct v8_origin *origin_out);

/* Both count from 1, and are 0 if unknown. */
struct v8_position {
	uint32_t line, column;
};

/** Where an offset into the source is. */
struct v8_position v8_script_position(const struct v8_script *script, int32_t offset);

/** The shared of a closure or of a feedback vector, or 0 for anything else. */
uint64_t v8_shared_of(const struct v8_heap *heap, uint64_t object);

/** The bytecode array that a shared, or baseline code, was compiled to or from; or 0. */
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t object);

/** Notes which function of @p script owns which bytecode. */
void v8_scripts_index(struct v8_scripts *scripts, uint64_t script);

/** Looks for the owner of @p bytecode in the scripts seen so far, within a small share of the time. */
uint64_t v8_scripts_find_shared(struct v8_scripts *scripts, uint64_t bytecode);
