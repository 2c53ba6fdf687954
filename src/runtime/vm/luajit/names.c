#include "runtime/vm/luajit/names.h"

#include "base/text.h"
#include "code/cache_policies.h"
#include "code/inlining.h"
#include "runtime/vm/luajit/modules.h"

enum { MAX_FUNCTIONS = 1 << 16, MAX_CODE_BYTES = 32 << 20, MAX_STATES = 256, SHOWN_SOURCE_SIZE = 40 };

/* Some functions are in no module, so the modules are read again less and less often. */
#define FIRST_PAUSE_NS (20 * NS_PER_MS)
#define LONGEST_PAUSE_NS (5 * NS_PER_S)

#define BUILT_IN_FILE "builtin:"

struct lua_state {
	struct lua_modules modules;
	uint64_t due_ns, pause_ns;
};

struct named_function {
	struct function *function;
	bool may_be_in_module; // It only has its place for a name.
};

void lua_names_init(struct lua_names *names, const struct process *process)
{
	*names = (struct lua_names){ process->memory };
	lua_source_files_init(&names->sources, process);
}

static void drop_state(void *pointer)
{
	AUTO_FREE struct lua_state *state = pointer;
	lua_modules_deinit(&state->modules);
}

static void drop_named(void *pointer)
{
	AUTO_FREE struct named_function *named = pointer;
	function_drop(named->function);
}

static const struct cache_policy state_policy = { CACHE_LONG_IDLE_NS, drop_state };
static const struct cache_policy named_policy = { CACHE_LONG_IDLE_NS, drop_named };

static void forget_names(struct lua_names *names)
{
	cache_clear(&names->functions, &named_policy);
	cache_clear(&names->codes, &cache_of_code);
	names->code_bytes = 0;
}

static size_t bytes_of(const struct code *code)
{
	return sizeof(*code) + code->size;
}

static void expire(struct lua_names *names)
{
	lua_source_files_expire(&names->sources, names->time_ns);
	cache_expire(&names->states, &state_policy, names->time_ns);
	cache_expire(&names->functions, &named_policy, names->time_ns);
	if (!cache_expire(&names->codes, &cache_of_code, names->time_ns))
		return;
	names->code_bytes = 0;
	map_for_each(entry, &names->codes.older)
		names->code_bytes += bytes_of(entry->pointer);
}

void lua_names_deinit(struct lua_names *names)
{
	forget_names(names);
	cache_clear(&names->states, &state_policy);
	lua_source_files_deinit(&names->sources);
}

void lua_names_begin(struct lua_names *names, uint64_t time_ns)
{
	names->time_ns = time_ns;
	expire(names);
	if (lua_source_files_check(&names->sources) || cache_count(&names->functions) > MAX_FUNCTIONS ||
	    names->code_bytes > MAX_CODE_BYTES)
		forget_names(names);
	if (cache_count(&names->states) > MAX_STATES)
		cache_clear(&names->states, &state_policy);
}

static const char *name_in_module(struct lua_names *names, uint64_t global, struct lua_callee callee)
{
	struct map_entry *entry = cache_insert(&names->states, lua_pointer(global));
	struct lua_state *state = entry->pointer = entry->pointer ?: NEW(struct lua_state);
	const char *name = lua_modules_name(&state->modules, names->memory, callee);
	if (name || names->time_ns < state->due_ns)
		return name;
	state->pause_ns = MIN(MAX(2 * state->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	state->due_ns = names->time_ns + state->pause_ns;
	lua_modules_read(&state->modules, names->memory, global);
	return lua_modules_name(&state->modules, names->memory, callee);
}

/* As in Lua's own messages. */
static char *file_of(const struct lua_function *function)
{
	const char *name = function->chunk->name;
	if (function->is_built_in)
		return xstrdup(BUILT_IN_FILE);
	if (*name == '@' || *name == '=')
		return xstrndup(name + 1, FUNCTION_MAX_TEXT + 1);
	if (*name == '\033') // Bytecode.
		return xstrdup("?");
	name += strspn(name, " \t\r\n");
	size_t length = MIN(strcspn(name, "\r\n"), SHOWN_SOURCE_SIZE);
	return xasprintf("[string \"%.*s%s\"]", (int)length, name, name[length] ? "..." : "");
}

static char *name_by_place(const struct lua_function *function, const char *file)
{
	const char *place = *function->chunk->name == '@' ? path_base(file) : file;
	if (function->is_built_in)
		return xstrndup(function->chunk->name, LUA_MAX_NAME);
	if (function->bytecode_hash)
		return xasprintf("(stripped %08x) %s", function->bytecode_hash, place);
	return function->first_line ? xasprintf("(anonymous) %s:%u", place, function->first_line)
				    : xasprintf("(main chunk) %s", place);
}

static struct named_function name_lua_function(struct lua_names *names, const struct lua_function *function)
{
	struct lua_found_source source = { 0 };
	if (!function->bytecode_hash)
		source = lua_source_files_find(&names->sources, function, names->time_ns);
	const char *name = function->name ?: source.definition ? source.definition->name : NULL;
	AUTO_FREE char *file = source.path ? xstrdup(source.path) : file_of(function),
		       *by_place = name ? NULL : name_by_place(function, file);
	return (struct named_function){ function_create(name ?: by_place, file, function->first_line, NULL),
					!name && !source.definition &&
						(function->first_line || function->bytecode_hash) };
}

struct function *lua_function_of(struct lua_names *names, uint64_t global, struct lua_callee callee)
{
	uint64_t key = callee.function ? callee.function->stamp : callee.c_stamp;
	struct named_function *named = cache_get(&names->functions, key);
	if (!named) {
		named = cache_insert(&names->functions, key)->pointer = NEW(struct named_function);
		*named = callee.function ? name_lua_function(names, callee.function)
					 : (struct named_function){ .may_be_in_module = true };
	}
	const char *name = named->may_be_in_module ? name_in_module(names, global, callee) : NULL;
	if (name) {
		SCOPED(function) placed = named->function;
		*named = (struct named_function){ function_create(name, placed ? placed->file : NULL,
								  placed ? placed->line : 0, NULL) };
	}
	return named->function;
}

/* The sites of C functions without names are left out. */
static uint32_t outermost_site(const struct lua_trace *trace, struct function *const *functions,
			       uint32_t site)
{
	uint32_t outermost = NO_SITE;
	for (; site != NO_SITE; site = trace->sites.items[site].caller)
		outermost = functions[trace->sites.items[site].callee] ? site : outermost;
	return outermost;
}

/* A trace that returns or makes a tail call has several outermost functions. Each gets code of its own. */
static struct code *create_code(const struct lua_trace *trace, struct function *const *functions,
				struct function *root)
{
	struct code *code = code_create(root, LUA_TRACE_TIER, trace->start, trace->size);
	code->bytes = xmemdup(trace->bytes, trace->size);
	AUTO_FREE uint32_t *sites = xcalloc(trace->sites.count, sizeof(*sites));
	for (size_t i = 0; i < trace->sites.count; i++) {
		const struct lua_site *site = &trace->sites.items[i];
		uint32_t outermost = outermost_site(trace, functions, (uint32_t)i);
		sites[i] = site->caller == NO_SITE ? NO_SITE : sites[site->caller];
		if (functions[site->callee] && functions[trace->sites.items[outermost].callee] == root)
			sites[i] = code_add_site(code, functions[site->callee], site->line, sites[i]);
	}
	vec_for_each(span, &trace->spans) {
		uint32_t site = span->site == NO_SITE ? NO_SITE : sites[span->site];
		code_add_span(code, span->offset,
			      span->goes_deeper && site != NO_SITE ? inlining_add_mark(code, site) : site);
	}
	code_merge_sites(code);
	return code;
}

struct code *lua_code_of(struct lua_names *names, uint64_t global, const struct lua_trace *trace,
			 uint64_t remote_addr)
{
	// A function may get a better name later.
	uint64_t key = trace->stamp;
	AUTO_FREE struct function **functions = xcalloc(trace->callees.count, sizeof(struct function *));
	for (size_t i = 0; i < trace->callees.count; i++) {
		functions[i] = lua_function_of(names, global, trace->callees.items[i]);
		if (functions[i])
			key = hash_bytes(&functions[i]->shared.serial, sizeof(uint64_t), key);
	}
	uint32_t outermost = outermost_site(trace, functions, lua_trace_site_at(trace, remote_addr));
	if (outermost == NO_SITE)
		return NULL;
	uint32_t root = trace->sites.items[outermost].callee;
	struct map_entry *entry = cache_insert(&names->codes, hash_bytes(&root, sizeof(root), key));
	if (!entry->pointer) {
		entry->pointer = create_code(trace, functions, functions[root]);
		names->code_bytes += bytes_of(entry->pointer);
	}
	return entry->pointer;
}
