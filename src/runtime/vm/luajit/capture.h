/* Copies the Lua frames of a thread that stands still. */
#pragma once

#include "capture/plan.h"
#include "runtime/vm/luajit/top.h"
#include "runtime/vm/luajit/traces.h"

struct lua_frame {
	struct lua_callee callee; // All zeroes if it could not be read.
	uint32_t line;
};

/* One entry into the interpreter. */
struct lua_run {
	uint64_t c_frame, global;
	size_t first_frame, frame_count;
	bool is_torn; // The frames of its thread could not be read.

	struct lua_trace_place place;
	struct lua_trace *trace; // Held, or NULL. If it has a site at the pc, that replaces the first frame.
};

struct lua_capture {
	VEC(struct lua_run) runs; // Innermost first.
	VEC(struct lua_frame) frames;
	int32_t state; // Of the VM of the first run.
};

void lua_publish_reader(struct capture_plan *plan, const struct lua_interpreter *interpreter);
void lua_withdraw_reader(struct capture_plan *plan);

/** NULL if the sample has none. */
const struct lua_capture *lua_captured(const struct sample_event *sample);
