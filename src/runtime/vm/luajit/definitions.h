/*
 * Names for Lua functions whose source is gone, from what is in memory at the moment of a sample. Nothing is
 * remembered of a name: other code of the same shape may take a function's address and define another.
 */
#pragma once

#include "base/cache.h"
#include "runtime/vm/luajit/objects.h"

/** As the bytecode of @p outer defines it, at any depth. For the caller to free, or NULL. */
char *lua_defined_name(struct memory *memory, const struct lua_proto *outer, const struct lua_proto *proto);

/* Where the global variables that hold Lua functions were last seen. All zeroes is an empty one. */
struct lua_globals {
	struct map nodes; // By prototype.
	struct cache searched; // The stamps of prototypes that the table did not have.
};

void lua_globals_deinit(struct lua_globals *globals);

/** The global variable that holds its only closure. For the caller to free, or NULL. */
char *lua_global_name(struct lua_globals *globals, struct memory *memory, uint64_t table,
		      const struct lua_proto *proto, uint64_t stamp);

/** Of the names of its parameters, in the manner of lua_add_parameter. */
uint64_t lua_parameters_hash(struct memory *memory, const struct lua_proto *proto);
