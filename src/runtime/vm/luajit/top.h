/* Finds the innermost frame of a Lua thread, of which the interpreter and traces keep only registers. */
#pragma once

#include "runtime/vm/luajit/interpreter.h"
#include "runtime/vm/luajit/stack.h"

/* Where a thread is in compiled code. */
struct lua_trace_place {
	bool is_running; // Compiled code has the innermost frame.
	uint64_t trace; // 0 if it is between traces.
	uint64_t pc; // In that code, or 0.
	bool returns; // The trace has made a call.
};

/** @return False if no top fits, as for a few instructions of some calls. */
bool lua_read_from_top(const struct lua_interpreter *interpreter, const struct capture_job *job,
		       const struct lua_thread *thread, struct lua_stack *stack,
		       struct lua_trace_place *place_out);
