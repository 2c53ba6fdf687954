/* A Lua function has no name at run time. Its definition in the source usually gives it one. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

enum { LUA_MAX_SOURCE_SIZE = 16 << 20 };

/* The functions of a source text, by their last lines. All zeroes is an empty one. */
struct lua_source {
	struct lua_definition {
		char *name; // NULL if it is anonymous.
		uint32_t keyword_line, parenthesis_line, last_line;
		uint64_t parameters_hash;
	} * items;
	size_t count, capacity;
};

/** The text may be anything, and need not end with a NUL. */
void lua_source_read(struct lua_source *source, const char *text, size_t size);
void lua_source_deinit(struct lua_source *source);

/** Begin with a hash of 0. */
static inline uint64_t lua_add_parameter(uint64_t hash, const char *name, size_t length)
{
	return hash_bytes(name, length, hash);
}

/**
 * A file may have been edited since it was loaded, so both lines and the parameters must fit.
 * @return NULL if none does. If several do, one without a name.
 */
const struct lua_definition *lua_source_find(const struct lua_source *source, uint32_t first_line,
					     uint32_t last_line, uint64_t parameters_hash);
