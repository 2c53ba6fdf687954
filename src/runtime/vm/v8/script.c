#include "runtime/vm/v8/script.h"

#include "base/clock.h"
#include "base/hash.h"
#include "code/cache_policies.h"
#include "runtime/vm/v8/deno_cache.h"
#include "runtime/vm/v8/script_text.h"

enum {
	MAX_SOURCE_LENGTH = 256 << 20,
	LARGE_SOURCE_LENGTH = 512 << 10,
	MAX_SCRIPT_LINES = 4 << 20,
	MAX_SCRIPT_FUNCTIONS = 1 << 20,
	MAX_SCRIPTS = 8192,
	MAX_CACHED_LINES = 8 << 20,
	MAX_FUNCTIONS = 64 << 10,
	MAX_FAILED_READS = 12,
	INDEX_REST_FACTOR = 100, // Indexing may take one part in this many of the time.
};

#define SCRIPT_IDLE_NS (2 * NS_PER_S)
#define FIRST_RETRY_NS NS_PER_MS
#define INDEX_BUDGET_NS (20 * NS_PER_MS) // Of indexing at one go.

enum {
	DEBUG_INFO_SCRIPT = 24,
	INTERPRETER_DATA_BYTECODE = 8,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_MAX_LISTED_NAMES = 75, // From this many locals on, one hash table holds their names.
	// Offsets from the slot of a function's name.
	SCOPE_INFERRED_NAME = 2 * V8_WORD,
	SCOPE_TRAILING_RANGE = 3 * V8_WORD,
};

static void script_deinit(struct v8_script *script)
{
	vec_free(&script->line_starts);
	script_drop(TAKE(script->described));
	free(TAKE(script->path));
}

struct line_counter {
	struct v8_script *script;
	uint32_t offset;
	uint32_t after_return; // The offset that follows the last carriage return.
};

static void count_lines(void *context, const struct v8_characters *characters)
{
	enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
	struct line_counter *counter = context;
	__auto_type starts = &counter->script->line_starts;
	struct v8_characters text = *characters;
	for (size_t i = 0; i < text.count; i++) {
		uint16_t unit = v8_character(&text, i);
		if (unit > '\r' ? unit != LINE_SEPARATOR && unit != PARAGRAPH_SEPARATOR
				: unit != '\n' && unit != '\r')
			continue;
		uint32_t next = counter->offset + (uint32_t)i + 1;
		if (unit == '\n' && next - 1 == counter->after_return)
			*vec_last(starts) = next;
		else if (starts->count < MAX_SCRIPT_LINES)
			vec_push(starts, next);
		if (unit == '\r')
			counter->after_return = next;
	}
	counter->offset += (uint32_t)text.count;
}

/* V8 counts a script's lines only when something asks for them, so count them here. */
static void read_text(const struct v8_scripts *scripts, struct v8_script *script)
{
	const struct v8_heap *heap = scripts->heap;
	struct line_counter counter = { script, .after_return = UINT32_MAX };
	script->line_starts.count = 0;
	vec_push(&script->line_starts, 0);
	bool whole = v8_visit_string(heap, script->source, MAX_SOURCE_LENGTH, count_lines, &counter);
	if (!whole || counter.offset == MAX_SOURCE_LENGTH || script->line_starts.count == MAX_SCRIPT_LINES)
		vec_free(&script->line_starts);
	script->length = counter.offset;
	if (script->line_starts.count)
		whole = v8_describe_script(scripts, script, &script->described);

	// A string can be unreadable while the collector is at work on it.
	bool retry = !whole && script->failed_reads < MAX_FAILED_READS;
	script->retry_ns =
		retry ? memory_now_ns(heap->memory) + (FIRST_RETRY_NS << script->failed_reads++) : UINT64_MAX;
}

struct v8_position v8_script_position(const struct v8_script *script, int32_t offset)
{
	if (offset < 0 || !script->line_starts.count)
		return (struct v8_position){ 0 };
	int64_t line = (int64_t)vec_partition_point(&script->line_starts, start, *start <= (uint32_t)offset);
	return (struct v8_position){ (uint32_t)MAX(line + script->line_offset, 0),
				     (uint32_t)offset - script->line_starts.items[line - 1] + 1 };
}

struct v8_script *v8_scripts_meet(struct v8_scripts *scripts, uint64_t object)
{
	int32_t id = v8_smi(v8_field(scripts->heap, object, scripts->heap->layout.script_id));
	struct map_entry *entry = map_insert(&scripts->by_object, object);
	struct v8_script *script = entry->pointer = entry->pointer ?: NEW(struct v8_script);
	if (!script->object || script->id != id) {
		script_deinit(script);
		*script = (struct v8_script){ object, id,
					      .dates.seen_ns = memory_now_ns(scripts->heap->memory) };
		script->used_ns = script->dates.seen_ns;
	}
	return script;
}

/* The collector moves a script and its name, but not a large text, which takes milliseconds to read. */
static struct v8_script *find_before_move(const struct v8_scripts *scripts, int32_t id, uint64_t source,
					  const char *path)
{
	if (v8_string_length(scripts->heap, source) < LARGE_SOURCE_LENGTH)
		return NULL;
	map_for_each(entry, &scripts->by_object) {
		struct v8_script *old = entry->pointer;
		if (old->id == id && old->source == source && old->described &&
		    strcmp(old->path, path) == 0 && old->length == v8_string_length(scripts->heap, source))
			return old;
	}
	return NULL;
}

static void copy_text(struct v8_script *script, const struct v8_script *old)
{
	vec_extend_to(&script->line_starts, old->line_starts.count);
	memcpy(script->line_starts.items, old->line_starts.items, old->line_starts.count * sizeof(uint32_t));
	script->length = old->length;
	script->described = script_hold(old->described);
	script->retry_ns = UINT64_MAX;
}

static const struct v8_script *script_at(struct v8_scripts *scripts, uint64_t object)
{
	const struct v8_heap *heap = scripts->heap;
	struct v8_script *script = v8_scripts_meet(scripts, object);
	script->used_ns = memory_now_ns(heap->memory);
	uint64_t source = v8_field(heap, object, heap->layout.script_source);
	uint64_t name = v8_field(heap, object, heap->layout.script_name);
	if (script->path && script->source == source && script->name == name) {
		if (script->used_ns >= script->retry_ns)
			read_text(scripts, script);
		return script;
	}

	if (v8_is_object(name) && v8_type(heap, name) == V8_NO_TYPE)
		return NULL;
	char *path = v8_is_string(heap, name) ? v8_read_text(heap, name) : xstrdup("");
	if (!path)
		return NULL;
	bool is_transpiled = scripts->deno_cache && deno_transpiles(path);
	if (is_transpiled) {
		AUTO_FREE char *of_source = path;
		path = xasprintf("%s" DENO_EMIT_SUFFIX, of_source);
	}
	const struct v8_script *old = find_before_move(scripts, script->id, source, path);
	if (old != script)
		script_deinit(script);
	free(script->path);
	script->path = path;
	script->is_transpiled = is_transpiled;
	script->dates.from_eval = !*path;
	script->source = source;
	script->name = name;
	script->line_offset = v8_smi(v8_field(heap, object, heap->layout.script_line_offset));
	if (!old)
		read_text(scripts, script);
	else if (old != script)
		copy_text(script, old);
	return script;
}

static uint64_t script_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_field(heap, shared, heap->layout.shared_script);
	if (v8_as(heap, script, heap->layout.type_debug_info))
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	return v8_as(heap, script, heap->layout.type_script);
}

/* The declared name, else the one that V8 inferred from an assignment, else "". NULL on failure. */
static char *read_name(const struct v8_heap *heap, uint64_t shared, int32_t *start_out)
{
	const struct v8_layout *layout = &heap->layout;
	*start_out = 0;
	if (v8_field32(heap, shared, layout->shared_literal_id) == 0)
		return xstrdup(""); // A script's top level.

	uint64_t scope = v8_as(heap, v8_field(heap, shared, layout->shared_scope), layout->type_scope);
	if (!scope)
		return NULL;
	uint64_t locals = (uint32_t)v8_smi(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	uint64_t names = locals < SCOPE_MAX_LISTED_NAMES ? locals : 1;
	uint64_t slot = V8_WORD * (1 + layout->scope_first_slot + names + locals);
	uint64_t range = layout->scope_range ? (uint64_t)layout->scope_range : slot + SCOPE_TRAILING_RANGE;
	*start_out = v8_smi(v8_field(heap, scope, range));

	uint64_t declared = v8_field(heap, scope, slot);
	AUTO_FREE char *name = v8_is_object(declared) ? v8_read_text(heap, declared) : xstrdup("");
	uint64_t inferred = v8_field(heap, scope, slot + SCOPE_INFERRED_NAME);
	return name && !*name && v8_is_string(heap, inferred) ? v8_read_text(heap, inferred) : TAKE(name);
}

/* One object for all compilations of a function, so that pointers can be compared. NULL on failure. */
static struct function *function_at(struct v8_scripts *scripts, const struct v8_script *script,
				    const char *name, int32_t start, uint64_t identity)
{
	struct v8_position at = v8_script_position(script, start);
	uint64_t seed = map_pair(at.line, at.column) + (script->described ? script->described->hash : 0);
	uint64_t hash = hash_bytes(name, strlen(name), hash_bytes(script->path, strlen(script->path), seed));
	if (script->retry_ns == UINT64_MAX)
		cache_insert(&scripts->hash_by_identity, identity)->value = hash;
	struct function *function = cache_get(&scripts->function_by_hash, hash);
	if (function)
		return function;

	struct script_function *in_script = NULL;
	if (script->described &&
	    !(in_script = v8_describe_function(scripts->heap, script, name, (uint32_t)start)))
		return NULL;
	function = javascript_function(name, script->path, at.line, at.column);
	function->in_script = in_script;
	return cache_insert(&scripts->function_by_hash, hash)->pointer = function;
}

/* No isolate gives a script's id out twice, and no script a function's. The addresses tell isolates apart. */
static uint64_t identity_of(const struct v8_heap *heap, uint64_t shared, uint64_t script)
{
	const struct v8_layout *layout = &heap->layout;
	const uint64_t key[] = { shared,
				 v8_field(heap, shared, layout->shared_scope),
				 v8_field32(heap, shared, layout->shared_literal_id),
				 script,
				 v8_field(heap, script, layout->script_id),
				 v8_field(heap, script, layout->script_source),
				 v8_field(heap, script, layout->script_name) };
	return hash_bytes(key, sizeof(key), 0);
}

bool v8_origin_of(struct v8_scripts *scripts, uint64_t shared, struct v8_origin *origin_out)
{
	const struct v8_heap *heap = scripts->heap;
	uint64_t object = script_of(heap, v8_as(heap, shared, heap->layout.type_shared));
	if (!object)
		return false;

	// A function is compiled again and again, and inlined into many, and its name takes several reads.
	uint64_t identity = identity_of(heap, shared, object);
	const struct map_entry *known = cache_find(&scripts->hash_by_identity, identity);
	struct function *function = known ? cache_get(&scripts->function_by_hash, known->value) : NULL;
	int32_t start = 0;
	AUTO_FREE char *name = function ? NULL : read_name(heap, shared, &start);
	const struct v8_script *script = function || name ? script_at(scripts, object) : NULL;
	if (script && !function)
		function = function_at(scripts, script, name, start, identity);
	if (!script || !function)
		return false;
	*origin_out = (struct v8_origin){ function, script };
	return true;
}

uint64_t v8_shared_of(const struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = &heap->layout;
	int type = v8_type(heap, object);
	if (type >= layout->type_first_closure && type <= layout->type_last_closure)
		return v8_field(heap, object, layout->closure_shared);
	return type == layout->type_feedback ? v8_field(heap, object, layout->feedback_shared) : 0;
}

uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = &heap->layout;
	if (v8_as(heap, object, layout->type_shared))
		object = v8_field(heap, object, layout->shared_data);
	if (v8_as(heap, object, layout->type_code))
		object = v8_field(heap, object, layout->code_data);
	if (v8_as(heap, object, layout->type_interpreter))
		object = v8_field(heap, object, INTERPRETER_DATA_BYTECODE);
	return v8_as(heap, object, layout->type_bytecode);
}

void v8_scripts_index(struct v8_scripts *scripts, uint64_t script)
{
	const struct v8_heap *heap = scripts->heap;
	uint64_t functions =
		v8_field(heap, v8_as(heap, script, heap->layout.type_script), heap->layout.script_functions);
	uint32_t count = MIN(v8_array_length(heap, functions), MAX_SCRIPT_FUNCTIONS);
	for (uint32_t i = 0; i < count; i++) {
		uint64_t shared = v8_array_at(heap, functions, i);
		uint64_t bytecode = v8_bytecode_of(heap, shared);
		if (bytecode)
			cache_insert(&scripts->shared_by_bytecode, bytecode)->value = shared;
	}
}

static uint64_t indexed_shared(struct v8_scripts *scripts, uint64_t bytecode)
{
	const struct map_entry *hint = cache_find(&scripts->shared_by_bytecode, bytecode);
	return hint && v8_bytecode_of(scripts->heap, hint->value) == bytecode ? hint->value : 0;
}

static int by_latest_use(const void *a, const void *b)
{
	return COMPARE((*(struct v8_script *const *)b)->used_ns, (*(struct v8_script *const *)a)->used_ns);
}

uint64_t v8_scripts_find_shared(struct v8_scripts *scripts, uint64_t bytecode)
{
	const struct memory *memory = scripts->heap->memory;
	uint64_t shared = indexed_shared(scripts, bytecode), began_ns = memory_now_ns(memory);
	if (shared || began_ns < scripts->next_index_ns)
		return shared;

	uint64_t began_cpu_ns = memory_clock_ns(memory, CLOCK_THREAD_CPUTIME_ID);
	AUTO_VEC(struct v8_script *) order = { 0 };
	map_for_each(entry, &scripts->by_object)
		vec_push(&order, entry->pointer);
	vec_sort(&order, by_latest_use);
	for (size_t i = 0; !shared && i < order.count && memory_now_ns(memory) < began_ns + INDEX_BUDGET_NS;
	     i++) {
		v8_scripts_index(scripts, order.items[i]->object);
		shared = indexed_shared(scripts, bytecode);
	}
	scripts->next_index_ns =
		MAX(scripts->next_index_ns, time_before(began_ns, INDEX_REST_FACTOR * INDEX_BUDGET_NS)) +
		INDEX_REST_FACTOR * (memory_clock_ns(memory, CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns);
	return shared;
}

static bool is_in_place(const struct v8_heap *heap, const struct v8_script *script)
{
	return v8_as(heap, script->object, heap->layout.type_script) &&
	       v8_smi(v8_field(heap, script->object, heap->layout.script_id)) == script->id;
}

/* @param only_gone The dates of a script cannot be found again, and help to name its code. */
static void forget_scripts(struct v8_scripts *scripts, uint64_t unused_since_ns, bool only_gone)
{
	struct map kept = { 0 };
	map_for_each(entry, &scripts->by_object) {
		struct v8_script *script = entry->pointer;
		if (script->used_ns >= unused_since_ns || (only_gone && is_in_place(scripts->heap, script))) {
			map_insert(&kept, script->object)->pointer = script;
			continue;
		}
		script_deinit(script);
		free(script);
	}
	map_deinit(&scripts->by_object);
	scripts->by_object = kept;
}

static bool has_too_many_scripts(const struct v8_scripts *scripts)
{
	size_t lines = 0;
	map_for_each(entry, &scripts->by_object)
		lines += ((const struct v8_script *)entry->pointer)->line_starts.count;
	return scripts->by_object.count > MAX_SCRIPTS || lines > MAX_CACHED_LINES;
}

void v8_scripts_sweep(struct v8_scripts *scripts, uint64_t now_ns)
{
	if (now_ns >= scripts->checked_ns + CACHE_LONG_IDLE_NS) {
		forget_scripts(scripts, scripts->checked_ns, true);
		scripts->checked_ns = now_ns;
	}
	cache_expire(&scripts->function_by_hash, &cache_of_functions, now_ns);
	cache_expire(&scripts->hash_by_identity, &cache_of_values, now_ns);
	if (cache_count(&scripts->hash_by_identity) > MAX_FUNCTIONS)
		cache_clear(&scripts->hash_by_identity, &cache_of_values);
	cache_expire(&scripts->shared_by_bytecode, &cache_of_costly_values, now_ns);
	if (has_too_many_scripts(scripts)) {
		forget_scripts(scripts, time_before(now_ns, SCRIPT_IDLE_NS), false);
		if (has_too_many_scripts(scripts))
			forget_scripts(scripts, UINT64_MAX, false);
	}
	if (cache_count(&scripts->function_by_hash) > MAX_FUNCTIONS)
		cache_clear(&scripts->function_by_hash, &cache_of_functions);
	if (cache_count(&scripts->shared_by_bytecode) > MAX_FUNCTIONS)
		cache_clear(&scripts->shared_by_bytecode, &cache_of_costly_values);
}

void v8_scripts_deinit(struct v8_scripts *scripts)
{
	forget_scripts(scripts, UINT64_MAX, false);
	cache_clear(&scripts->function_by_hash, &cache_of_functions);
	cache_clear(&scripts->hash_by_identity, &cache_of_values);
	cache_clear(&scripts->shared_by_bytecode, &cache_of_costly_values);
	process_files_drop(scripts->files);
	free(scripts->deno_cache);
}
