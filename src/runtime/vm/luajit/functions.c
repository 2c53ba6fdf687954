#include "runtime/vm/luajit/functions.h"

#include "base/hash.h"

enum {
	MAX_FUNCTIONS = 1 << 16,
	MAX_CHUNK_BYTES = 16 << 20,
	MAX_HASHED_INSTRUCTIONS = 256,
	CUT_SOURCE_SIZE = 64,
};

/* The first line of the few library functions that are written in Lua. */
#define BUILT_IN_LINE UINT32_MAX

static void chunk_drop(void *pointer)
{
	struct lua_chunk *chunk = pointer;
	if (chunk && shared_drop(&chunk->shared))
		free(chunk);
}

void lua_function_drop(struct lua_function *function)
{
	if (!function || !shared_drop(&function->shared))
		return;
	chunk_drop(function->chunk);
	free(function->name);
	free(function);
}

static void drop_function(void *function)
{
	lua_function_drop(function);
}

static const struct cache_policy function_policy = { CACHE_IDLE_NS, drop_function };
static const struct cache_policy chunk_policy = { CACHE_IDLE_NS, chunk_drop };

static void forget_functions(struct lua_functions *functions)
{
	cache_clear(&functions->by_stamp, &function_policy);
	cache_clear(&functions->chunks, &chunk_policy);
	functions->chunk_bytes = 0;
}

void lua_functions_deinit(struct lua_functions *functions)
{
	forget_functions(functions);
	lua_globals_deinit(&functions->globals);
	vec_free(&functions->running);
}

void lua_functions_trim(struct lua_functions *functions, uint64_t now_ns)
{
	cache_expire(&functions->by_stamp, &function_policy, now_ns);
	cache_expire(&functions->globals.searched, &cache_of_values, now_ns);
	if (cache_expire(&functions->chunks, &chunk_policy, now_ns)) {
		functions->chunk_bytes = 0;
		map_for_each(entry, &functions->chunks.older)
			functions->chunk_bytes += ((const struct lua_chunk *)entry->pointer)->size;
	}
	if (cache_count(&functions->by_stamp) > MAX_FUNCTIONS || functions->chunk_bytes > MAX_CHUNK_BYTES)
		forget_functions(functions);
}

static struct lua_chunk *find_chunk(struct lua_functions *functions, uint64_t string)
{
	uint8_t head[LJ_STRING_SIZE];
	if (!memory_read(functions->memory, string, head, sizeof(head)) ||
	    head[LJ_OBJECT_TYPE] != LJ_TYPE_STRING)
		return NULL;
	uint64_t key = hash_bytes(head + LJ_STRING_ID, sizeof(head) - LJ_STRING_ID, string);
	struct lua_chunk *known = cache_get(&functions->chunks, key);
	if (known || functions->chunk_bytes > (size_t)2 * MAX_CHUNK_BYTES)
		return known;

	size_t size = LJ_GET(uint32_t, head, LJ_STRING_LENGTH);
	size = size <= LUA_MAX_CHUNK_NAME ? size : CUT_SOURCE_SIZE;
	AUTO_FREE struct lua_chunk *chunk = xcalloc(1, sizeof(*chunk) + size + 1);
	if (read_cache_copy(functions->cache, string + sizeof(head), chunk->name, size) != size)
		return NULL;
	shared_init(&chunk->shared);
	chunk->is_label = *chunk->name == '=' || (*chunk->name != '@' && !strstr(chunk->name, "function"));
	chunk->size = size;
	functions->chunk_bytes += size;
	return cache_insert(&functions->chunks, key)->pointer = TAKE(chunk);
}

/* The JIT patches loops, returns and the entry, which all come after calls in the list of bytecodes. */
static uint32_t hash_bytecode(struct memory *memory, const struct lua_proto *proto)
{
	struct lua_instruction code[MAX_HASHED_INSTRUCTIONS];
	size_t count = MIN(proto->instruction_count, ARRAY_SIZE(code));
	if (!memory_read(memory, lua_bytecode(proto, 0), code, count * sizeof(*code)))
		count = 0;
	for (size_t i = 0; i < count; i++)
		code[i] = code[i].op < LJ_OP_ITERC ? code[i] : (struct lua_instruction){ 0 };
	return (uint32_t)hash_bytes(code, count * sizeof(*code), proto->size) ?: 1;
}

/* Stripped functions differ in little but their bytecode. */
static uint64_t stamp_of_proto(struct memory *memory, const struct lua_proto *proto)
{
	return lua_proto_stamp(memory, proto) + (proto->lines ? 0 : hash_bytecode(memory, proto));
}

uint64_t lua_stamp_at(struct memory *memory, uint64_t remote_addr)
{
	struct lua_proto proto;
	return lua_read_proto(memory, remote_addr, &proto) ? stamp_of_proto(memory, &proto) : 0;
}

static char *name_in_memory(struct lua_functions *functions, const struct lua_proto *proto, uint64_t stamp)
{
	char *name = NULL;
	for (size_t i = 0; !name && i < functions->running.count; i++)
		name = lua_defined_name(functions->memory, &functions->running.items[i], proto);
	return name
		       ?: lua_global_name(&functions->globals, functions->memory, functions->globals_table,
					  proto, stamp);
}

static uint64_t describe(void *context, const void *subject)
{
	struct lua_functions *functions = context;
	const struct lua_proto *proto = subject;
	uint64_t proto_stamp = stamp_of_proto(functions->memory, proto);
	struct lua_chunk *chunk = find_chunk(functions, proto->chunk_name);
	if (!chunk)
		return 0;
	bool lacks_source = (chunk->is_label || !proto->lines) && proto->first_line != BUILT_IN_LINE;
	AUTO_FREE char *name = lacks_source ? name_in_memory(functions, proto, proto_stamp) : NULL;
	uint64_t stamp = name ? hash_bytes(name, strlen(name), proto_stamp) : proto_stamp;
	if (cache_find(&functions->by_stamp, stamp))
		return stamp;

	struct lua_function made = {
		.stamp = stamp,
		.remote_addr = proto->remote_addr,
		.proto_stamp = proto_stamp,
		.chunk = chunk,
		.first_line = proto->lines ? proto->first_line : 0,
		.last_line = proto->first_line + proto->line_count,
		.parameters_hash = lua_parameters_hash(functions->memory, proto),
		.bytecode_hash = proto->lines ? 0 : hash_bytecode(functions->memory, proto),
		.has_one_closure = proto->has_one_closure,
		.is_built_in = proto->first_line == BUILT_IN_LINE,
	};
	if (memory_is_late(functions->memory))
		return 0;
	struct lua_function *function = cache_insert(&functions->by_stamp, stamp)->pointer =
		xmemdup(&made, sizeof(made));
	function->name = TAKE(name);
	shared_init(&function->shared);
	shared_hold(&function->chunk->shared);
	return stamp;
}

struct lua_function *lua_function_find(struct lua_functions *functions, const struct lua_proto *proto)
{
	return cache_get(&functions->by_stamp,
			 read_cache_stamp(functions->cache, proto->remote_addr, describe, functions, proto));
}
