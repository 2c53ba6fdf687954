/* LuaJIT's strings, tables, closures and prototypes, read from memory that may hold anything. */
#pragma once

#include "base/vec.h"
#include "process/memory.h"
#include "runtime/vm/luajit/layout.h"

enum { LUA_MAX_NAME = 256, LUA_MAX_NODES = 2048 };

#define LUA_NO_POSITION UINT32_MAX

/** A copy for the caller to free, or NULL if it is no string or is longer. */
char *lua_string(struct memory *memory, uint64_t remote_addr, size_t max_length);

/** The same, if it could be the name of a variable or of a module. */
char *lua_name(struct memory *memory, uint64_t remote_addr);

/* The entries of a table whose keys are strings. */
struct lua_fields {
	struct lua_field {
		uint64_t node, key, value; // The first two are addresses.
	} * items;
	size_t count, capacity;
};

/** For the caller to free. A table of more than LUA_MAX_NODES holds data, and gives none. */
struct lua_fields lua_table_fields(struct memory *memory, uint64_t remote_addr);

/* The compiled form of a Lua function, which its closures share. */
struct lua_proto {
	uint64_t remote_addr; // 0 if there is none.
	uint64_t chunk_name, constants;
	uint64_t lines, upvalue_names, variables; // All 0 in stripped bytecode.
	uint32_t size, instruction_count, first_line, line_count;
	uint8_t parameter_count;
	bool has_one_closure;
};

bool lua_read_proto(struct memory *memory, uint64_t remote_addr, struct lua_proto *proto_out);

/** The one that has an instruction at @p pc. This is a search. */
bool lua_find_proto(struct memory *memory, uint64_t pc, struct lua_proto *proto_out);

static inline uint64_t lua_bytecode(const struct lua_proto *proto, uint32_t position)
{
	return proto->remote_addr + LJ_PROTO_SIZE + (uint64_t)position * LJ_INSTRUCTION;
}

/** The index of the instruction at @p pc, or LUA_NO_POSITION. */
static inline uint32_t lua_position(const struct lua_proto *proto, uint64_t pc)
{
	uint64_t offset = pc - lua_bytecode(proto, 0);
	return offset % LJ_INSTRUCTION == 0 && offset / LJ_INSTRUCTION < proto->instruction_count
		       ? (uint32_t)(offset / LJ_INSTRUCTION)
		       : LUA_NO_POSITION;
}

/** All zeroes if it cannot be read. */
struct lua_instruction lua_instruction_at(struct memory *memory, uint64_t pc);

/** 0 if it is not known. */
uint32_t lua_line(struct memory *memory, const struct lua_proto *proto, uint32_t position);

/** A hash of where it is, of its shape, and of the chunk that it came from. */
uint64_t lua_proto_stamp(struct memory *memory, const struct lua_proto *proto);

struct lua_closure {
	uint64_t bytecode; // Its first instruction. A C function has one too.
	uint64_t c_stamp; // Tells C functions and built-in ones apart. 0 for a Lua function.
};

bool lua_read_closure(struct memory *memory, uint64_t remote_addr, struct lua_closure *closure_out);

/** Where its prototype is, or 0 unless @p value is a Lua function. */
uint64_t lua_proto_of_value(struct memory *memory, uint64_t value);
