/* What a capture keeps of a Lua function, for the thread that unwinds to make a name of. */
#pragma once

#include "base/shared.h"
#include "capture/read_cache.h"
#include "runtime/vm/luajit/definitions.h"

enum { LUA_MAX_CHUNK_NAME = 1 << 20 };

/* What one call of `load` compiled. */
struct lua_chunk {
	struct shared shared;
	size_t size; // Of its name, which may hold NULs.
	bool is_label; // Its name gives no way to its source.
	char name[]; // "@" and a path, "=" and a label, or else the source itself or any text.
};

struct lua_function {
	struct shared shared;
	uint64_t stamp; // Covers the rest.
	uint64_t remote_addr, proto_stamp;
	struct lua_chunk *chunk;
	char *name; // NULL unless it has no source, and memory gave it one.
	uint32_t first_line, last_line;
	uint64_t parameters_hash;
	uint32_t bytecode_hash; // 0 unless it is stripped, and so has no lines.
	bool has_one_closure, is_built_in;
};

static inline struct lua_function *lua_function_hold(struct lua_function *function)
{
	if (function)
		shared_hold(&function->shared);
	return function;
}

/** Accepts NULL. */
void lua_function_drop(struct lua_function *function);

/* A function of either kind. */
struct lua_callee {
	struct lua_function *function; // Held. NULL for a C function.
	uint64_t c_stamp; // As in a closure.
};

/* A capturing thread's cache. All zeroes is an empty one. */
struct lua_functions {
	struct cache by_stamp, chunks;
	size_t chunk_bytes;
	struct lua_globals globals;

	// Of the capture that is being made.
	struct read_cache *cache;
	struct memory *memory;
	uint64_t globals_table;
	VEC(struct lua_proto) running; // Those on its stacks, which may define the others.
};

void lua_functions_deinit(struct lua_functions *functions);

/** Ends the life of what lua_function_find has given, if that is idle or too much. */
void lua_functions_trim(struct lua_functions *functions, uint64_t now_ns);

/** As it is now, or NULL. */
struct lua_function *lua_function_find(struct lua_functions *functions, const struct lua_proto *proto);

/** The proto_stamp of what that is there now, or 0. */
uint64_t lua_stamp_at(struct memory *memory, uint64_t remote_addr);
