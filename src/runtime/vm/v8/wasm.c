#include "runtime/vm/v8/wasm.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "runtime/vm/v8/wasm_inlining.h"
#include "runtime/vm/v8/wasm_names.h"

#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define IDLE_NS (60 * NS_PER_S)

enum { MAX_RETRY_SHIFT = 9, MAX_CACHED_BYTES = 256 << 20, STAMPED_BYTES = 512, HASHED_BYTES = 64 << 10 };

/* One code space of a module. While it lives, no address in it is used twice. */
struct wasm_space {
	struct v8_wasm_module module;
	uint64_t stamp;
	uint64_t seen_ns, confirmed_ns; // It was in place at both times.
	uint64_t lost_ns; // It was gone by then; 0 if not.
	uint64_t ran_ns;

	char *file; // NULL until the names have been read.
	struct wasm_names names;
	struct v8_wasm_backlog backlog;
	struct range_cache codes;
	size_t code_bytes;
};

static void destroy_code(void *code)
{
	code_drop(code);
}

static void destroy_space(void *item)
{
	struct wasm_space *space = item;
	free(space->file);
	wasm_names_deinit(&space->names);
	vec_free(&space->backlog.codes);
	range_cache_deinit(&space->codes);
	free(space);
}

struct v8_wasm v8_wasm_make(const struct v8_heap *heap)
{
	return (struct v8_wasm){ heap, .spaces.destroy = destroy_space };
}

void v8_wasm_search(struct v8_wasm *wasm, const struct process *process, const struct image *image,
		    uint64_t pc)
{
	struct memory *memory = wasm->heap->memory;
	if (wasm->space_map || memory_now_ns(memory) < wasm->next_search_ns)
		return;

	// V8 may have mapped its builtins a second time, with no variables beside them.
	const struct mapping *tried = NULL;
	vec_for_each(mapping, &process->mappings) {
		if (wasm->space_map || mapping->image != image || (tried && tried->bias == mapping->bias))
			continue;
		wasm->space_map = v8_wasm_find_spaces(wasm->heap, mapping, pc);
		tried = mapping;
	}
	wasm->next_search_ns = memory_now_ns(memory) + (FIRST_RETRY_NS << wasm->failed_searches);
	wasm->failed_searches += wasm->failed_searches < MAX_RETRY_SHIFT;
}

/* A hash of up to @p reach bytes at each end of the module's binary, or 0. Names come last in it. */
static uint64_t hash_ends(struct memory *memory, const struct v8_wasm_module *module, size_t reach)
{
	size_t size = MIN(module->binary_size, reach);
	AUTO_FREE void *head = memory_copy(memory, module->binary, size);
	AUTO_FREE void *tail = memory_copy(memory, module->binary + module->binary_size - size, size);
	return head && tail ? hash_bytes(head, size, hash_bytes(tail, size, module->binary_size)) : 0;
}

/* A new module can have all the addresses of a dead one. */
static bool is_same(struct memory *memory, const struct wasm_space *space, const struct v8_wasm_module *found)
{
	return found->start == space->module.start && found->end == space->module.end &&
	       found->object == space->module.object && v8_wasm_has_binary(memory, &space->module) &&
	       hash_ends(memory, &space->module, STAMPED_BYTES) == space->stamp;
}

static struct wasm_space *add_space(struct v8_wasm *wasm, const struct v8_wasm_module *module)
{
	struct memory *memory = wasm->heap->memory;
	struct wasm_space *space = NEW(struct wasm_space);
	*space = (struct wasm_space){ *module, hash_ends(memory, module, STAMPED_BYTES),
				      .codes.destroy = destroy_code };
	space->seen_ns = memory_now_ns(memory); // Only now: the stamp may be of a module that has just come.
	range_cache_insert(&wasm->spaces, (struct cached_range){ module->start, module->end, space });
	wasm->reuses_addresses |= wasm->spaces.displaced.count > 0;
	range_cache_drop_displaced(&wasm->spaces);
	return space;
}

/* The space that is at the pc, or else the last one that was. */
static struct wasm_space *find_space(struct v8_wasm *wasm, const struct v8_wasm_sighting *sighting)
{
	struct memory *memory = wasm->heap->memory;
	struct wasm_space *space = range_cache_find(&wasm->spaces, sighting->pc);
	if (space && sighting->time_ns <= space->confirmed_ns)
		return space;

	struct v8_wasm_module found;
	bool exists = v8_wasm_space_at(wasm->heap, wasm->space_map, sighting->pc, &found);
	if (!exists || !space || !is_same(memory, space, &found)) {
		if (!exists || !v8_wasm_read_module(wasm->heap, &found)) {
			if (space && !space->lost_ns)
				space->lost_ns = memory_now_ns(memory);
			return space && sighting->time_ns < space->lost_ns ? space : NULL;
		}
		space = add_space(wasm, &found);
	}
	space->confirmed_ns = sighting->read_ns;
	space->lost_ns = 0;
	return space;
}

/*
 * V8 asks for addresses at random, or ever higher ones, in the lower half of the address space. They repeat
 * only where the kernel chose instead, which it does in the upper half, with the stacks.
 */
static bool was_in_place(const struct v8_wasm *wasm, const struct wasm_space *space,
			 const struct v8_wasm_sighting *sighting)
{
	bool was_seen = space->seen_ns <= sighting->time_ns && sighting->time_ns <= space->confirmed_ns;
	return was_seen || (!wasm->reuses_addresses && space->module.end < sighting->sp / 2);
}

static bool read_names(struct memory *memory, struct wasm_space *space)
{
	const struct v8_wasm_module *module = &space->module;
	if (!wasm_names_read(&space->names, memory, module->binary, module->binary_size))
		return false;
	space->file = space->names.module
			      ? xasprintf("wasm:%s", space->names.module)
			      : xasprintf("wasm:%08x", (uint32_t)hash_ends(memory, module, HASHED_BYTES));
	return true;
}

static void forget_names(struct wasm_space *space)
{
	free(TAKE(space->file));
	wasm_names_deinit(&space->names);
}

static struct function *function_at(const void *context, uint32_t index)
{
	const struct wasm_space *space = context;
	const char *symbol = wasm_names_find(&space->names, index);
	bool is_mangled = symbol && (text_after(symbol, "_Z") || text_after(symbol, "_R"));
	AUTO_FREE char *demangled = is_mangled ? symbol_display_name(symbol) : NULL;
	AUTO_FREE char *name =
		symbol ? xasprintf("[wasm %s]", demangled ?: symbol) : xasprintf("[wasm %u]", index);
	return function_create(name, space->file, 0, NULL);
}

static struct function *function_of(const struct wasm_space *space, const struct v8_wasm_code *code)
{
	if (code->kind == WASM_WRAPPER)
		return function_create(V8_WASM_WRAPPER, NULL, 0, NULL);
	if (code->kind == WASM_JUMP_TABLE)
		return function_create("[stub wasm-jump-table]", NULL, 0, NULL);
	return function_at(space, code->index);
}

static struct code *read_code(const struct v8_heap *heap, struct wasm_space *space, uint64_t pc)
{
	static const struct tier tiers[] = {
		[WASM_LIFTOFF] = { CODE_BASELINE, "Liftoff" },
		[WASM_TURBOFAN] = { CODE_OPTIMIZED, "TurboFan" },
		[WASM_WRAPPER] = { CODE_STUB },
		[WASM_JUMP_TABLE] = { CODE_STUB },
	};
	struct v8_wasm_code found;
	if (!v8_wasm_code_at(heap, &space->module, &space->backlog, pc, &found) ||
	    (!space->file && !read_names(heap->memory, space)))
		return NULL;
	SCOPED(function) function = function_of(space, &found);
	struct code *code = code_create(function, tiers[found.kind], found.start, found.size);
	if (code->size <= CODE_MAX_BYTES)
		code->bytes = memory_copy(heap->memory, code->start, code->size);
	v8_wasm_add_inlined_calls(heap, &found, code, function_at, space);
	return code;
}

/* Reading takes time, in which the module may be freed. */
static bool is_still_there(const struct v8_wasm *wasm, const struct wasm_space *space)
{
	struct v8_wasm_module found;
	memory_forget(wasm->heap->memory);
	return v8_wasm_space_at(wasm->heap, wasm->space_map, space->module.start, &found) &&
	       is_same(wasm->heap->memory, space, &found);
}

static struct code *add_code(const struct v8_wasm *wasm, struct wasm_space *space, uint64_t pc)
{
	bool had_names = space->file;
	SCOPED(code) code = space->lost_ns ? NULL : read_code(wasm->heap, space, pc);
	if (!code || !is_still_there(wasm, space)) {
		if (!had_names)
			forget_names(space);
		return NULL;
	}
	space->code_bytes += sizeof(*code) + (code->bytes ? code->size : 0) +
			     code->sites.capacity * sizeof(struct code_site) +
			     code->spans.capacity * sizeof(struct code_span);
	range_cache_insert(&space->codes,
			   (struct cached_range){ code->start, code->start + code->size, code });
	range_cache_drop_displaced(&space->codes);
	return TAKE(code);
}

bool v8_wasm_find(struct v8_wasm *wasm, const struct v8_wasm_sighting *sighting, struct code **code_out)
{
	struct wasm_space *space = wasm->space_map ? find_space(wasm, sighting) : NULL;
	if (!space)
		return false;
	space->ran_ns = sighting->time_ns;
	*code_out = NULL;
	if (was_in_place(wasm, space, sighting))
		*code_out =
			range_cache_find(&space->codes, sighting->pc) ?: add_code(wasm, space, sighting->pc);
	return true;
}

static bool is_idle_since(const void *item, uint64_t time_ns)
{
	return ((const struct wasm_space *)item)->ran_ns < time_ns;
}

/* @return About how much memory the rest takes. */
static size_t forget_spaces(struct v8_wasm *wasm, uint64_t idle_since_ns)
{
	range_cache_expire(&wasm->spaces, is_idle_since, idle_since_ns);
	size_t bytes = 0;
	vec_for_each(range, &wasm->spaces.ranges) {
		const struct wasm_space *space = range->item;
		bytes += sizeof(*space) + space->code_bytes + space->names.text.capacity +
			 space->names.offset_by_index.capacity * sizeof(struct map_entry) +
			 space->backlog.codes.capacity * sizeof(struct v8_wasm_code);
	}
	return bytes;
}

void v8_wasm_sweep(struct v8_wasm *wasm, uint64_t now_ns)
{
	for (uint64_t idle_ns = IDLE_NS;
	     forget_spaces(wasm, time_before(now_ns, idle_ns)) > MAX_CACHED_BYTES && idle_ns;)
		idle_ns /= 4;
}

void v8_wasm_deinit(struct v8_wasm *wasm)
{
	range_cache_deinit(&wasm->spaces);
}
