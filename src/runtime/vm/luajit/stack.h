/* Follows the frames of a Lua thread from a given top, and accepts them only if they all fit together. */
#pragma once

#include "runtime/vm/luajit/objects.h"
#include "runtime/vm/luajit/threads.h"

/* Where the innermost frame may be. */
struct lua_top {
	uint64_t base;
	uint64_t pc; // After its current instruction, if it is in that function.
	bool needs_pc; // If it is not, this is no top.
	uint64_t link; // If not 0, the frame is being entered or left: it is skipped, and this is its link.
};

struct lua_stack_frame {
	struct lua_proto proto;
	uint64_t c_stamp; // As in a closure.
	uint32_t position;
	uint32_t c_frame; // The one that runs it: an index into its thread's.
};

struct lua_stack {
	struct lua_stack_frame *items; // Innermost first.
	size_t count, capacity;
};

/** Replaces the contents of @p stack, which is left empty on failure. */
bool lua_read_stack(struct memory *memory, const struct lua_thread *thread, struct lua_top top,
		    struct lua_stack *stack);
