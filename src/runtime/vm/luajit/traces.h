/*
 * A trace is compiled from one path through any number of functions. Wherever it may be left, a snapshot says
 * which frames the interpreter would have there. Nothing is known of the code between two snapshots.
 */
#pragma once

#include "code/code.h"
#include "runtime/vm/luajit/functions.h"
#include "runtime/vm/luajit/interpreter.h"

struct lua_site {
	uint32_t callee, line;
	uint32_t caller; // An earlier site, or NO_SITE for the frame that the Lua stack has.
};

/* Runs from its offset up to the next span's. */
struct lua_span {
	uint32_t offset, site; // That may be NO_SITE.
	bool goes_deeper; // A part of it is in some function that the site calls.
};

struct lua_trace {
	struct shared shared;
	uint64_t shape; // A hash of its head.
	uint64_t stamp; // Covers its functions too.
	uint64_t start;
	uint32_t size;
	uint8_t *bytes;
	VEC(struct lua_callee) callees;
	VEC(struct lua_site) sites;
	VEC(struct lua_span) spans;
};

/** Accepts NULL. */
void lua_trace_drop(struct lua_trace *trace);
DEFINE_SCOPED_WITH(lua_trace, lua_trace_drop);

/** The innermost, or NO_SITE. */
uint32_t lua_trace_site_at(const struct lua_trace *trace, uint64_t remote_addr);

/* A capturing thread's cache. All zeroes is an empty one. */
struct lua_traces {
	struct cache by_address;
	size_t bytes;
};

void lua_traces_expire(struct lua_traces *traces, uint64_t now_ns);
void lua_traces_deinit(struct lua_traces *traces);

/* A trace that a thread is in. */
struct lua_trace_query {
	const struct lua_interpreter *interpreter;
	struct lua_functions *functions;
	uint64_t global, trace, pc;
};

/** With a hold for the caller, or NULL. */
struct lua_trace *lua_trace_find(struct lua_traces *traces, const struct lua_trace_query *query);
