#include "runtime/vm/luajit/definitions.h"

#include "base/cursor.h"
#include "runtime/vm/luajit/source.h"

enum {
	MAX_OUTER_INSTRUCTIONS = 8192,
	MAX_NAMES_SIZE = 16 << 10,
	MAX_NESTING = 8,
	MAX_NAME_PARTS = 4,
	MAX_CHILDREN_READ = 512,
	MAX_SEARCHED = 1 << 14,
};

/* The names that end a prototype. */
static struct cursor read_names(struct memory *memory, const struct lua_proto *proto, uint64_t start,
				void **copy_out)
{
	size_t size = MIN(proto->remote_addr + proto->size - start, MAX_NAMES_SIZE);
	*copy_out = start ? memory_copy(memory, start, size) : NULL;
	return cursor_over(*copy_out, *copy_out ? size : 0);
}

struct variable {
	const char *name; // NULL for one of the compiler's.
	uint64_t start, end; // Positions.
};

static bool next_variable(struct cursor *names, struct variable *variable)
{
	if (!names->left || !*names->next)
		return false;
	variable->name = *names->next < LJ_HIDDEN_VARIABLES ? (cursor_u8(names), NULL) : cursor_string(names);
	variable->start += cursor_varint(names);
	variable->end = variable->start + cursor_varint(names);
	return !names->overrun;
}

uint64_t lua_parameters_hash(struct memory *memory, const struct lua_proto *proto)
{
	AUTO_FREE void *copy = NULL;
	struct cursor names = read_names(memory, proto, proto->variables, &copy);
	struct variable variable = { 0 };
	uint64_t hash = 0;
	for (unsigned i = 0; i < proto->parameter_count && next_variable(&names, &variable) && variable.name;
	     i++)
		hash = lua_add_parameter(hash, variable.name, strlen(variable.name));
	return hash;
}

static char *local_name(struct memory *memory, const struct lua_proto *proto, uint32_t position,
			unsigned slot)
{
	AUTO_FREE void *copy = NULL;
	struct cursor names = read_names(memory, proto, proto->variables, &copy);
	for (struct variable variable = { 0 };
	     next_variable(&names, &variable) && variable.start <= position;) {
		if (position < variable.end && !slot--)
			return variable.name ? xstrndup(variable.name, LUA_MAX_NAME) : NULL;
	}
	return NULL;
}

static char *upvalue_name(struct memory *memory, const struct lua_proto *proto, unsigned index)
{
	AUTO_FREE void *copy = NULL;
	struct cursor names = read_names(memory, proto, proto->upvalue_names, &copy);
	while (index-- && names.left)
		cursor_string(&names);
	const char *name = cursor_string(&names);
	return *name ? xstrndup(name, LUA_MAX_NAME) : NULL;
}

static uint64_t constant(struct memory *memory, const struct lua_proto *proto, unsigned index)
{
	return memory_u64(memory, proto->constants - (index + UINT64_C(1)) * LJ_SLOT);
}

/* The table that was in a slot at a position: a local variable, or what the instructions before it loaded. */
static char *table_name(struct memory *memory, const struct lua_proto *proto, uint32_t position,
			unsigned slot, unsigned parts)
{
	char *local = local_name(memory, proto, position, slot);
	struct lua_instruction load = lua_instruction_at(memory, lua_bytecode(proto, position - 1));
	if (local || load.a != slot || !parts)
		return local;
	if (load.op == LJ_OP_GGET)
		return lua_name(memory, constant(memory, proto, load.d));
	if (load.op == LJ_OP_UGET)
		return upvalue_name(memory, proto, load.d);
	if (load.op != LJ_OP_TGETS)
		return NULL;
	AUTO_FREE char *owner = table_name(memory, proto, position - 1, load.b, parts - 1),
		       *key = lua_name(memory, constant(memory, proto, load.c));
	return owner && key ? xasprintf("%s.%s", owner, key) : TAKE(key);
}

/* By what becomes of the closure that is made at a position. */
static char *stored_name(struct memory *memory, const struct lua_proto *parent, uint32_t position,
			 const struct lua_proto *child)
{
	unsigned slot = lua_instruction_at(memory, lua_bytecode(parent, position)).a;
	struct lua_instruction store = lua_instruction_at(memory, lua_bytecode(parent, position + 1));
	char *local = local_name(memory, parent, position + 1, slot);
	if (local)
		return local;
	if (store.op == LJ_OP_GSET && store.a == slot)
		return lua_name(memory, constant(memory, parent, store.d));
	if (store.op == LJ_OP_USETV && store.d == slot)
		return upvalue_name(memory, parent, store.a);
	if (store.op != LJ_OP_TSETS || store.a != slot)
		return NULL;
	AUTO_FREE char *owner = table_name(memory, parent, position, store.b, MAX_NAME_PARTS),
		       *key = lua_name(memory, constant(memory, parent, store.c)),
		       *first = child->parameter_count ? local_name(memory, child, 1, 0) : NULL;
	bool is_method = first && strcmp(first, "self") == 0;
	return owner && key ? xasprintf("%s%c%s", owner, is_method ? ':' : '.', key) : TAKE(key);
}

static bool may_enclose(const struct lua_proto *outer, const struct lua_proto *proto)
{
	return outer->chunk_name == proto->chunk_name && outer->remote_addr != proto->remote_addr &&
	       outer->first_line <= proto->first_line &&
	       proto->first_line + proto->line_count <= outer->first_line + outer->line_count;
}

struct descent {
	struct memory *memory;
	const struct lua_proto *wanted;
	unsigned children_read;
};

static char *descend(struct descent *descent, const struct lua_proto *outer, unsigned depth)
{
	struct memory *memory = descent->memory;
	size_t count = MIN(outer->instruction_count, MAX_OUTER_INSTRUCTIONS);
	AUTO_FREE struct lua_instruction *code =
		depth < MAX_NESTING && may_enclose(outer, descent->wanted)
			? memory_copy(memory, lua_bytecode(outer, 0), count * sizeof(*code))
			: NULL;
	for (uint32_t at = 1; code && at < count; at++) {
		if (code[at].op == LJ_OP_FNEW &&
		    constant(memory, outer, code[at].d) == descent->wanted->remote_addr)
			return stored_name(memory, outer, at, descent->wanted);
	}
	char *name = NULL;
	for (uint32_t at = 1; code && !name && at < count; at++) {
		struct lua_proto child;
		if (code[at].op == LJ_OP_FNEW && descent->children_read++ < MAX_CHILDREN_READ &&
		    lua_read_proto(memory, constant(memory, outer, code[at].d), &child))
			name = descend(descent, &child, depth + 1);
	}
	return name;
}

char *lua_defined_name(struct memory *memory, const struct lua_proto *outer, const struct lua_proto *proto)
{
	return descend(&(struct descent){ memory, proto }, outer, 0);
}

void lua_globals_deinit(struct lua_globals *globals)
{
	map_deinit(&globals->nodes);
	cache_clear(&globals->searched, &cache_of_values);
}

static char *key_of_node(struct memory *memory, uint64_t node)
{
	return lua_name(memory, lua_object(memory_u64(memory, node + LJ_NODE_KEY), LJ_TYPE_STRING));
}

/* Of several variables that hold one function, the first in the alphabet names it. */
static void find_globals(struct lua_globals *globals, struct memory *memory, uint64_t table)
{
	map_clear(&globals->nodes);
	AUTO_FREE struct lua_fields fields = lua_table_fields(memory, table);
	vec_for_each(field, &fields) {
		uint64_t proto = lua_proto_of_value(memory, field->value);
		struct map_entry *entry = proto ? map_insert(&globals->nodes, lua_pointer(proto)) : NULL;
		AUTO_FREE char *known = entry && entry->value ? key_of_node(memory, entry->value) : NULL,
			       *name = known ? lua_name(memory, field->key) : NULL;
		if (entry && (!known || (name && strcmp(name, known) < 0)))
			entry->value = field->node;
	}
}

/* A table that has grown has left its old nodes behind. */
static char *name_at_node(const struct lua_globals *globals, struct memory *memory, uint64_t table,
			  uint64_t proto)
{
	const struct map_entry *entry = map_find(&globals->nodes, proto);
	bool holds_it = entry &&
			(entry->value - memory_u64(memory, table + LJ_TABLE_NODES)) / LJ_NODE_SIZE <=
				memory_u32(memory, table + LJ_TABLE_MASK) &&
			lua_proto_of_value(memory, memory_u64(memory, entry->value + LJ_NODE_VALUE)) == proto;
	return holds_it ? key_of_node(memory, entry->value) : NULL;
}

char *lua_global_name(struct lua_globals *globals, struct memory *memory, uint64_t table,
		      const struct lua_proto *proto, uint64_t stamp)
{
	if (!proto->has_one_closure)
		return NULL;
	char *name = name_at_node(globals, memory, table, proto->remote_addr);
	if (name || cache_find(&globals->searched, stamp))
		return name;
	find_globals(globals, memory, table);
	name = name_at_node(globals, memory, table, proto->remote_addr);
	if (cache_count(&globals->searched) == MAX_SEARCHED)
		cache_clear(&globals->searched, &cache_of_values);
	if (!name)
		cache_insert(&globals->searched, stamp);
	return name;
}
