/*
 * The Lua threads (states and coroutines) that a machine thread is running. Each entry into the interpreter
 * leaves a C frame on the machine stack, and that and its Lua thread point to each other.
 */
#pragma once

#include "capture/frame_reader.h"
#include "runtime/vm/luajit/layout.h"

struct lua_c_frame {
	uint64_t remote_addr; // The stack pointer while the interpreter runs.
	uint64_t saved_pc; // As of the interpreter's last call of a C function that needed it.
	bool runs_lua; // If not, it only catches the errors of C code.
};

struct lua_thread {
	uint64_t remote_addr, global, globals;
	uint64_t base; // As of the last call of a C function that needed it.
	uint64_t bottom, end; // Of its stack. The bottom is the base below the first frame.
	VEC(struct lua_c_frame) c_frames; // Innermost first. Never empty.
};

struct lua_threads {
	struct lua_thread *items;
	size_t count, capacity;
};

/** By their innermost C frames. */
struct lua_threads lua_find_threads(const struct capture_job *job);
void lua_threads_deinit(struct lua_threads *threads);

/** A word of the machine stack, or 0. */
uint64_t lua_stack_word(const struct capture_job *job, uint64_t remote_addr);
