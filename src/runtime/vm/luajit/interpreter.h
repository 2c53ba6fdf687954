/*
 * LuaJIT's interpreter, which is written in assembler and so has the same instructions in every build. They
 * show the offsets that differ between builds, and how to leave it where its unwind data is wrong.
 */
#pragma once

#include "runtime/vm/luajit/layout.h"
#include "unwind/walk.h"

/* The registers of the interpreter. */
enum {
	LUA_REG_BASE = X86_RDX,
	LUA_REG_SAVED_BASE = X86_RBP, // During some calls.
	LUA_REG_NEXT_BASE = X86_RCX, // While a frame is being made.
	LUA_REG_PC = X86_RBX,
	LUA_REG_DISPATCH = X86_R14, // Traces keep it too.
};

enum {
	LUA_STACK_ALIGNMENT = 16, // Of the machine stack.
	LUA_MAX_TRACE_STACK = 1088, // All the spill slots that a trace can have.
};

struct lua_range {
	uint64_t start, end;
};

static inline bool lua_range_has(struct lua_range range, uint64_t remote_addr)
{
	return remote_addr >= range.start && remote_addr < range.end;
}

struct lua_interpreter {
	struct lua_range code;
	struct lua_range enters_trace, leaves_trace; // Parts of that, with more on the stack than a C frame.

	// From the global state.
	uint64_t dispatch_offset, running_thread_offset, trace_base_offset, traces_offset;
};

/** Whether a file has LuaJIT, in a build that is understood or not. */
bool lua_interpreter_is_in(struct image *image);

/** Reads only the file. False for a build that is not understood. */
bool lua_interpreter_find(const struct mapping *mapping, struct lua_interpreter *interpreter_out);

/** Whether the call that returns to there left the base in LUA_REG_SAVED_BASE, and not in the thread. */
bool lua_call_keeps_base(struct memory *memory, uint64_t return_addr);

/** Steps out of the instructions that build or drop a C frame. STEP_NOT_MINE anywhere else. */
enum step_result lua_step_half_frame(struct walk *walk);

/** From the call that handles a trace's exit, moves the stack pointer up to the C frame. */
bool lua_skip_exit_state(struct walk *walk);

/** A trace begins by storing its number. These give the nearest such number on one side, or 0. */
uint32_t lua_trace_number_after(const struct lua_interpreter *interpreter, struct memory *memory,
				uint64_t remote_addr);
uint32_t lua_trace_number_before(const struct lua_interpreter *interpreter, struct memory *memory,
				 uint64_t remote_addr);

/** The end of the first instruction from @p offset on that moves a trace to another frame, or 0. */
uint32_t lua_next_base_store(const struct lua_interpreter *interpreter, const uint8_t *code, uint32_t size,
			     uint32_t offset);
