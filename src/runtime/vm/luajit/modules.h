/* Names for the functions that have no source, such as string.format: where the loaded modules keep them. */
#pragma once

#include "base/map.h"
#include "runtime/vm/luajit/functions.h"

/* Of one Lua state and its coroutines. All zeroes is an empty one. */
struct lua_modules {
	struct map c_functions, lua_functions; // By stamp, and by the address of the prototype.
};

/** Replaces what it knew. */
void lua_modules_read(struct lua_modules *modules, struct memory *memory, uint64_t global);
void lua_modules_deinit(struct lua_modules *modules);

/** NULL if it has none. */
const char *lua_modules_name(const struct lua_modules *modules, struct memory *memory,
			     struct lua_callee callee);
