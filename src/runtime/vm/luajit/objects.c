#include "runtime/vm/luajit/objects.h"

#include <ctype.h>

#include "base/hash.h"

enum {
	MAX_PROTO_SIZE = 64 << 20,
	MAX_SEARCHED_BYTECODE = 256 << 10,
	SEARCH_STEP = 1024,
	STAMPED_VARIABLES_SIZE = 68, // With this, what is hashed has no padding.
};

char *lua_string(struct memory *memory, uint64_t remote_addr, size_t max_length)
{
	uint8_t head[LJ_STRING_SIZE];
	if (!memory_read(memory, remote_addr, head, sizeof(head)) || head[LJ_OBJECT_TYPE] != LJ_TYPE_STRING)
		return NULL;
	uint32_t length = LJ_GET(uint32_t, head, LJ_STRING_LENGTH);
	return length <= max_length ? memory_copy(memory, remote_addr + sizeof(head), length) : NULL;
}

char *lua_name(struct memory *memory, uint64_t remote_addr)
{
	AUTO_FREE char *name = lua_string(memory, remote_addr, LUA_MAX_NAME);
	for (const unsigned char *c = (const unsigned char *)name; c && *c; c++) {
		if (isascii(*c) && !isalnum(*c) && !strchr("_.-/", *c))
			return NULL;
	}
	return name && *name ? TAKE(name) : NULL;
}

struct lua_fields lua_table_fields(struct memory *memory, uint64_t remote_addr)
{
	struct lua_fields fields = { 0 };
	uint32_t mask = memory_u32(memory, remote_addr + LJ_TABLE_MASK);
	if (memory_u8(memory, remote_addr + LJ_OBJECT_TYPE) != LJ_TYPE_TABLE || mask >= LUA_MAX_NODES)
		return fields;
	uint64_t first = memory_u64(memory, remote_addr + LJ_TABLE_NODES);
	size_t size = ((size_t)mask + 1) * LJ_NODE_SIZE;
	AUTO_FREE uint8_t *nodes = memory_copy(memory, first, size);
	for (size_t at = 0; nodes && at < size; at += LJ_NODE_SIZE) {
		uint64_t key = lua_object(LJ_GET(uint64_t, nodes, at + LJ_NODE_KEY), LJ_TYPE_STRING);
		if (key)
			vec_push(&fields, (struct lua_field){ first + at, key,
							      LJ_GET(uint64_t, nodes, at + LJ_NODE_VALUE) });
	}
	return fields;
}

bool lua_read_proto(struct memory *memory, uint64_t remote_addr, struct lua_proto *proto_out)
{
	uint8_t head[LJ_PROTO_SIZE];
	if (!memory_read(memory, remote_addr, head, sizeof(head)) || head[LJ_OBJECT_TYPE] != LJ_TYPE_PROTO)
		return false;
	struct lua_proto proto = {
		remote_addr,
		.chunk_name = LJ_GET(uint64_t, head, LJ_PROTO_CHUNK_NAME),
		.constants = LJ_GET(uint64_t, head, LJ_PROTO_CONSTANTS),
		.lines = LJ_GET(uint64_t, head, LJ_PROTO_LINES),
		.upvalue_names = LJ_GET(uint64_t, head, LJ_PROTO_UPVALUE_NAMES),
		.variables = LJ_GET(uint64_t, head, LJ_PROTO_VARIABLES),
		.size = LJ_GET(uint32_t, head, LJ_PROTO_WHOLE_SIZE),
		.instruction_count = LJ_GET(uint32_t, head, LJ_PROTO_INSTRUCTIONS),
		.first_line = LJ_GET(uint32_t, head, LJ_PROTO_FIRST_LINE),
		.line_count = LJ_GET(uint32_t, head, LJ_PROTO_LINE_COUNT),
		.parameter_count = head[LJ_PROTO_PARAMETERS],
		.has_one_closure = head[LJ_PROTO_FLAGS] / LJ_PROTO_ONE_CLOSURE == 1,
	};

	// Its bytecode, its constants and its tables follow it in one block.
	if (proto.size > MAX_PROTO_SIZE || proto.constants < lua_bytecode(&proto, proto.instruction_count) ||
	    proto.constants > remote_addr + proto.size ||
	    (proto.lines && proto.lines - proto.constants > proto.size))
		return false;
	*proto_out = proto;
	return true;
}

/* The second half of a real head can pass for a head, in all but the name of its chunk. */
bool lua_find_proto(struct memory *memory, uint64_t pc, struct lua_proto *proto_out)
{
	uint8_t bytes[SEARCH_STEP];
	uint64_t start = pc, at = (pc - LJ_PROTO_SIZE) / LJ_SLOT * LJ_SLOT;
	for (; pc - at < MAX_SEARCHED_BYTECODE; at -= LJ_SLOT) {
		uint64_t type_addr = at + LJ_OBJECT_TYPE;
		if (type_addr - start >= sizeof(bytes)) {
			start = type_addr - type_addr % sizeof(bytes);
			if (!memory_read(memory, start, bytes, sizeof(bytes)))
				return false;
		}
		if (bytes[type_addr - start] == LJ_TYPE_PROTO && lua_read_proto(memory, at, proto_out) &&
		    memory_u8(memory, proto_out->chunk_name + LJ_OBJECT_TYPE) == LJ_TYPE_STRING)
			return lua_position(proto_out, pc) != LUA_NO_POSITION;
	}
	return false;
}

struct lua_instruction lua_instruction_at(struct memory *memory, uint64_t pc)
{
	uint32_t word = memory_u32(memory, pc);
	return LJ_GET(struct lua_instruction, &word, 0);
}

/* The first instruction, which enters the function, has no entry in the table. */
uint32_t lua_line(struct memory *memory, const struct lua_proto *proto, uint32_t position)
{
	if (!proto->lines || position >= proto->instruction_count)
		return 0;
	size_t width = proto->line_count <= UINT8_MAX ? 1 : proto->line_count <= UINT16_MAX ? 2 : 4;
	uint32_t offset = 0;
	if (position && !memory_read(memory, proto->lines + (position - 1) * width, &offset, width))
		return 0;
	return proto->first_line + offset;
}

/* The name of a chunk may be its whole source. Each new string gets a new id, which serves for its text. */
uint64_t lua_proto_stamp(struct memory *memory, const struct lua_proto *proto)
{
	struct {
		uint64_t remote_addr, chunk_name;
		uint32_t size, instruction_count, first_line, line_count;
		uint8_t string[LJ_STRING_SIZE - LJ_STRING_ID], variables[STAMPED_VARIABLES_SIZE];
	} facts = { proto->remote_addr,	      proto->chunk_name, proto->size,
		    proto->instruction_count, proto->first_line, proto->line_count };
	memory_read(memory, proto->chunk_name + LJ_STRING_ID, facts.string, sizeof(facts.string));
	if (proto->variables)
		memory_read(
			memory, proto->variables, facts.variables,
			MIN(proto->remote_addr + proto->size - proto->variables, sizeof(facts.variables)));
	return hash_bytes(&facts, sizeof(facts), 0);
}

bool lua_read_closure(struct memory *memory, uint64_t remote_addr, struct lua_closure *closure_out)
{
	uint8_t head[LJ_CLOSURE_C_FUNCTION];
	if (!memory_read(memory, remote_addr, head, sizeof(head)) || head[LJ_OBJECT_TYPE] != LJ_TYPE_FUNCTION)
		return false;
	*closure_out = (struct lua_closure){ LJ_GET(uint64_t, head, LJ_CLOSURE_BYTECODE) };
	if (head[LJ_CLOSURE_KIND] != LJ_KIND_LUA) {
		uint64_t facts[] = { remote_addr, memory_u64(memory, remote_addr + LJ_CLOSURE_C_FUNCTION) };
		closure_out->c_stamp = hash_bytes(facts, sizeof(facts), head[LJ_CLOSURE_KIND]) | 1;
	}
	return true;
}

uint64_t lua_proto_of_value(struct memory *memory, uint64_t value)
{
	struct lua_closure closure;
	uint64_t remote_addr = lua_object(value, LJ_TYPE_FUNCTION);
	return remote_addr && lua_read_closure(memory, remote_addr, &closure) && !closure.c_stamp
		       ? closure.bytecode - LJ_PROTO_SIZE
		       : 0;
}
