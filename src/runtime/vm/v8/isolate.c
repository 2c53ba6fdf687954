#include "runtime/vm/v8/isolate.h"

#include "runtime/vm/v8/cpu.h"

enum {
	MIN_BUILTINS = 1500, // The table of roots, which is also all objects, is shorter.
	MAX_LISTED_SCRIPTS = 1 << 20,
	MAX_NEW_SCRIPTS = 2048,
	SCRIPTS_TO_CHECK = 32,
	FUNCTIONS_TO_CHECK = 32,
};

static bool is_isolate(const struct v8_heap *heap, uint64_t remote_addr)
{
	// The head of an empty list points at itself too, so that alone is not enough.
	struct {
		uint64_t cage_base, self, stack_limit;
	} start;
	return v8_is_object(remote_addr + V8_OBJECT_TAG) &&
	       memory_read(heap->memory, remote_addr, &start, sizeof(start)) && !start.cage_base &&
	       start.self == remote_addr && start.stack_limit;
}

uint64_t v8_isolate_of_regs(const struct v8_heap *heap, const struct regs *regs)
{
	uint64_t isolate = regs->value[v8_cpu.root_register] - v8_cpu.root_bias;
	return regs_has(regs, v8_cpu.root_register) && is_isolate(heap, isolate) ? isolate : 0;
}

static uint64_t search_pointers(const struct v8_heap *heap, uint64_t from, unsigned depth)
{
	enum { WORDS = 24 };
	for (unsigned i = 0; i < WORDS; i++) {
		uint64_t word = memory_u64(heap->memory, from + i * V8_WORD);
		if (is_isolate(heap, word))
			return word;
		uint64_t found = depth > 1 && v8_is_object(word + V8_OBJECT_TAG)
					 ? search_pointers(heap, word, depth - 1)
					 : 0;
		if (found)
			return found;
	}
	return 0;
}

uint64_t v8_isolate_of_page(const struct v8_heap *heap, uint64_t remote_addr)
{
	// The page's header leads to its metadata, that to the heap, and that to the isolate.
	return search_pointers(heap, remote_addr - remote_addr % V8_PAGE_SIZE, 3);
}

uint64_t v8_isolate_of_node(const struct v8_heap *heap, const struct mapping *mapping)
{
	// This holds the platform, which has a hash table with isolates for keys.
	struct symbol symbol;
	if (!image_find_symbol(mapping->image, "_ZN4node11per_process11v8_platformE", false, &symbol))
		return 0;
	return search_pointers(heap, symbol.elf_vaddr + mapping->bias, 3);
}

static bool find_builtins(const struct v8_heap *heap, struct v8_isolate *isolate)
{
	size_t run = 0;
	for (size_t i = 0; i < V8_ISOLATE_WORDS; i++) {
		if (v8_is_object(isolate->words[i])) {
			run++;
			continue;
		}
		if (run >= MIN_BUILTINS && i >= 2 * run &&
		    v8_as(heap, isolate->words[i - run], heap->layout.type_code) &&
		    v8_as(heap, isolate->words[i - 1], heap->layout.type_code)) {
			isolate->builtin_count = run;
			isolate->builtin_codes = &isolate->words[i - run];
			isolate->builtin_entries = &isolate->words[i - 2 * run];
			return true;
		}
		run = 0;
	}
	return false;
}

static uint64_t listed_script(const struct v8_heap *heap, uint64_t list, uint64_t index)
{
	uint64_t item = v8_field(heap, list, heap->layout.list_first + index * V8_WORD);
	return item & V8_WEAK_BIT ? v8_as(heap, item - V8_WEAK_BIT, heap->layout.type_script) : 0;
}

static uint32_t list_length(const struct v8_heap *heap, uint64_t list)
{
	return MIN(v8_field32(heap, list, heap->layout.list_length), MAX_LISTED_SCRIPTS);
}

static bool find_script_list(const struct v8_heap *heap, struct v8_isolate *isolate)
{
	// The list is one of the last roots. The first scripts are the runtime's own, and few of those ever
	// die.
	for (const uint64_t *root = isolate->builtin_entries; root-- > isolate->words;) {
		for (uint32_t i = 0; i < MIN(list_length(heap, *root), SCRIPTS_TO_CHECK); i++) {
			if (listed_script(heap, *root, i)) {
				isolate->script_list = root;
				return true;
			}
		}
	}
	return false;
}

/* Follows every link that naming a function needs, and sees whether they lead back to where they began. */
static bool script_fits_layout(const struct v8_heap *heap, uint64_t script)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t functions = v8_field(heap, script, layout->script_functions);
	CLEANUP(v8_scripts_deinit) struct v8_scripts scripts = { heap };
	for (uint32_t id = 1; id < MIN(v8_array_length(heap, functions), FUNCTIONS_TO_CHECK); id++) {
		uint64_t shared = v8_array_at(heap, functions, id);
		struct v8_origin origin;
		if (v8_bytecode_of(heap, shared) &&
		    v8_field32(heap, shared, layout->shared_literal_id) == id &&
		    v8_origin_of(&scripts, shared, &origin) && origin.script->object == script &&
		    origin.function->line)
			return true;
	}
	return false;
}

struct v8_isolate *v8_isolate_read(const struct v8_heap *heap, uint64_t remote_addr)
{
	AUTO_FREE struct v8_isolate *isolate = NEW(struct v8_isolate);
	isolate->remote_addr = remote_addr;

	// An isolate may be shorter than the copy, and end at unmapped memory.
	enum { STEP = 512 };
	for (size_t i = 0; i < V8_ISOLATE_WORDS; i += STEP)
		memory_read(heap->memory, remote_addr + i * V8_WORD, &isolate->words[i], STEP * V8_WORD);
	if (!find_builtins(heap, isolate) || !find_script_list(heap, isolate))
		return NULL;

	uint32_t count = list_length(heap, *isolate->script_list);
	for (uint32_t i = 0; i < count; i++) {
		if (script_fits_layout(heap, listed_script(heap, *isolate->script_list, i)))
			return TAKE(isolate);
	}
	return NULL;
}

void v8_meet_new_scripts(struct v8_scripts *scripts, uint64_t script_list, uint64_t read_ns,
			 struct v8_visit *visit)
{
	struct v8_visit last = *visit;
	visit->time_ns = read_ns;
	uint32_t count = list_length(scripts->heap, script_list);
	for (uint32_t i = 1; i <= MIN(count, MAX_NEW_SCRIPTS); i++) {
		uint64_t object = listed_script(scripts->heap, script_list, count - i);
		if (!object)
			continue;
		struct v8_script *script = v8_scripts_meet(scripts, object);
		if (script->id <= last.last_script_id)
			break;
		visit->last_script_id = MAX(visit->last_script_id, script->id);
		if (last.last_script_id) {
			script->dates.absent_ns = last.time_ns;
			script->dates.alone = script->id - 1 == last.last_script_id;
		}
	}
}

void v8_isolate_index(const struct v8_isolate *isolate, struct v8_scripts *scripts)
{
	uint32_t count = list_length(scripts->heap, *isolate->script_list);
	for (uint32_t i = 0; i < count; i++)
		v8_scripts_index(scripts, listed_script(scripts->heap, *isolate->script_list, i));
}

void v8_isolate_bytecode_sizes(const struct v8_isolate *isolate, const struct mapping *mapping,
			       struct v8_bytecode_sizes *sizes)
{
	// The table is one of the external references. It has a row for each scale, and each row begins with
	// the four prefixes and the debugger's breakpoints, of none to three registers.
	static const uint8_t starts[V8_OPERAND_SCALES][8] = {
		{ 1, 1, 1, 1, 1, 2, 3, 4 },
		{ 1, 1, 1, 1, 1, 3, 5, 7 },
		{ 1, 1, 1, 1, 1, 5, 9, 13 },
	};
	uint8_t table[sizeof(*sizes)];
	for (const uint64_t *word = isolate->words; word < isolate->builtin_entries; word++) {
		uint64_t elf_vaddr = *word - mapping->bias;
		if (!image_read(mapping->image, elf_vaddr, table, sizeof(starts[0])) ||
		    memcmp(table, starts[0], sizeof(starts[0])) != 0 ||
		    !image_read(mapping->image, elf_vaddr, table, sizeof(table)))
			continue;
		const uint8_t *second =
			memmem(table, V8_MAX_BYTECODES + sizeof(starts[1]), starts[1], sizeof(starts[1]));
		size_t count = second ? (size_t)(second - table) : 0;
		if (memcmp(table + 2 * count, starts[2], sizeof(starts[2])) != 0)
			continue;
		for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
			memcpy(sizes->by_scale[scale], table + scale * count, count);
		return;
	}
}
