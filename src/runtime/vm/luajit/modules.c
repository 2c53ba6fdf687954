#include "runtime/vm/luajit/modules.h"

enum { MAX_TABLES = 2048, MAX_FUNCTIONS = 1 << 14, MAX_DEPTH = 2 };

/* One function or table often has several names. Those of a lower rank win, and then the shorter. */
enum rank { RANK_STANDARD, RANK_GLOBAL, RANK_MODULE, RANK_NESTED };

struct binding {
	char *name;
	enum rank rank;
	uint64_t node; // Of a function.
	bool is_module; // Of a table: it is in package.loaded, or in a table that is.
};

struct module_scan {
	struct lua_modules *modules;
	struct memory *memory;
	struct map tables[MAX_DEPTH]; // By address.
	uint64_t loaded, globals;
	size_t function_count;
};

static void bindings_deinit(struct map *bindings)
{
	map_for_each(entry, bindings) {
		AUTO_FREE struct binding *binding = entry->pointer;
		free(binding->name);
	}
	map_deinit(bindings);
}

void lua_modules_deinit(struct lua_modules *modules)
{
	bindings_deinit(&modules->c_functions);
	bindings_deinit(&modules->lua_functions);
}

static bool is_better(const struct binding *a, const struct binding *b)
{
	return (COMPARE(a->rank, b->rank) ?: COMPARE(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name)) < 0;
}

/* Takes the name over. */
static void bind(struct map *bindings, uint64_t key, struct binding binding)
{
	struct map_entry *entry = map_insert(bindings, key);
	struct binding *known = entry->pointer = entry->pointer ?: NEW(struct binding);
	binding.is_module = known->is_module |= binding.is_module;
	if (known->name && !is_better(&binding, known)) {
		free(binding.name);
		return;
	}
	free(known->name);
	*known = binding;
}

static bool is_standard(const char *module)
{
	static const char *const standard[] = { "bit",	"coroutine", "debug",	"ffi",	  "io",	  "jit",
						"math", "os",	     "package", "string", "table" };
	for (size_t i = 0; i < ARRAY_SIZE(standard); i++) {
		if (strcmp(module, standard[i]) == 0)
			return true;
	}
	return false;
}

/* @return Where a function's name is kept and under which key, or NULL if it gets none. */
static struct map *place_of_function(struct module_scan *scan, uint64_t value, bool is_module,
				     uint64_t *key_out)
{
	struct lua_closure closure;
	uint64_t remote_addr = lua_object(value, LJ_TYPE_FUNCTION);
	if (!remote_addr || scan->function_count++ >= MAX_FUNCTIONS ||
	    !lua_read_closure(scan->memory, remote_addr, &closure))
		return NULL;
	*key_out = closure.c_stamp ?: closure.bytecode - LJ_PROTO_SIZE;

	// Other tables change too often to name a Lua function from a read that comes after its sample.
	return closure.c_stamp ? &scan->modules->c_functions
	       : is_module     ? &scan->modules->lua_functions
			       : NULL;
}

static struct map *place_of_table(struct module_scan *scan, uint64_t table, unsigned depth)
{
	bool is_new = table && depth < MAX_DEPTH && table != scan->loaded && table != scan->globals &&
		      scan->tables[depth].count < MAX_TABLES && !(depth && map_find(&scan->tables[0], table));
	return is_new ? &scan->tables[depth] : NULL;
}

static void scan_table(struct module_scan *scan, uint64_t table, const struct binding *owner, unsigned depth)
{
	AUTO_FREE struct lua_fields fields = lua_table_fields(scan->memory, table);
	vec_for_each(field, &fields) {
		uint64_t key = lua_object(field->value, LJ_TYPE_TABLE);
		bool is_table = key;
		struct map *place = is_table ? place_of_table(scan, key, depth)
					     : place_of_function(scan, field->value, owner->is_module, &key);
		AUTO_FREE char *name = place ? lua_name(scan->memory, field->key) : NULL;
		if (!name)
			continue;
		enum rank rank = !is_table	     ? owner->rank
				 : depth	     ? RANK_NESTED
				 : is_standard(name) ? RANK_STANDARD
						     : RANK_MODULE;
		bind(place, key,
		     (struct binding){ owner->name ? xasprintf("%s.%s", owner->name, name) : TAKE(name), rank,
				       field->node, owner->is_module });
	}
}

static uint64_t table_in_field(struct memory *memory, uint64_t table, const char *key)
{
	AUTO_FREE struct lua_fields fields = lua_table_fields(memory, table);
	vec_for_each(field, &fields) {
		uint64_t value = lua_object(field->value, LJ_TYPE_TABLE);
		AUTO_FREE char *name = value ? lua_string(memory, field->key, strlen(key)) : NULL;
		if (name && strcmp(name, key) == 0)
			return value;
	}
	return 0;
}

void lua_modules_read(struct lua_modules *modules, struct memory *memory, uint64_t global)
{
	lua_modules_deinit(modules);
	uint64_t registry = lua_object(memory_u64(memory, global + LJ_GLOBAL_REGISTRY), LJ_TYPE_TABLE);
	struct module_scan scan = { modules, memory, .loaded = table_in_field(memory, registry, "_LOADED") };
	scan.globals = table_in_field(memory, scan.loaded, "_G");
	scan_table(&scan, scan.loaded, &(struct binding){ .rank = RANK_MODULE, .is_module = true }, 0);
	scan_table(&scan, scan.globals, &(struct binding){ .rank = RANK_GLOBAL }, 0);
	for (unsigned depth = 0; depth < MAX_DEPTH; depth++) {
		map_for_each(entry, &scan.tables[depth])
			scan_table(&scan, map_key(entry), entry->pointer, depth + 1);
	}
	for (unsigned depth = 0; depth < MAX_DEPTH; depth++)
		bindings_deinit(&scan.tables[depth]);
}

/* The closures of one prototype may have different names, and what was at an address may be gone. */
const char *lua_modules_name(const struct lua_modules *modules, struct memory *memory,
			     struct lua_callee callee)
{
	const struct lua_function *function = callee.function;
	const struct binding *binding = function ? map_get(&modules->lua_functions, function->remote_addr)
						 : map_get(&modules->c_functions, callee.c_stamp);
	if (!binding || !function)
		return binding ? binding->name : NULL;
	uint64_t proto = lua_proto_of_value(memory, memory_u64(memory, binding->node + LJ_NODE_VALUE));
	return function->has_one_closure && proto == function->remote_addr &&
			       lua_stamp_at(memory, proto) == function->proto_stamp
		       ? binding->name
		       : NULL;
}
