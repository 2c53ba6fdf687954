/* Makes the functions and the code of a recording from what was captured. */
#pragma once

#include "runtime/vm/luajit/source_files.h"
#include "runtime/vm/luajit/traces.h"

#define LUA_TRACE_TIER ((struct tier){ CODE_OPTIMIZED, "trace" })

struct lua_names {
	struct memory *memory;
	struct lua_source_files sources;
	struct cache states; // By the address of the global state.
	struct cache functions, codes;
	size_t code_bytes;
	uint64_t time_ns; // Of the sample.
};

void lua_names_init(struct lua_names *names, const struct process *process);
void lua_names_deinit(struct lua_names *names);

/** Before each sample. What the calls below give is valid until then, or until they are called again. */
void lua_names_begin(struct lua_names *names, uint64_t time_ns);

/** NULL for a C function that no module has. */
struct function *lua_function_of(struct lua_names *names, uint64_t global, struct lua_callee callee);

/** The trace, as a compilation of the outermost function at @p remote_addr; NULL if it has none there. */
struct code *lua_code_of(struct lua_names *names, uint64_t global, const struct lua_trace *trace,
			 uint64_t remote_addr);
