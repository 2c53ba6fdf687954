#include "runtime/vm/v8/wasm_module.h"

#include "runtime/vm/v8/wasm_names.h"

enum {
	MAX_VARIABLES_SIZE = 16 << 20,
	MANAGER_WORDS = 24, // The map of spaces is this close to the start of the state that holds it,
	MODULE_WORDS = 96, // and a module's binary and code to the start of the module.
	MAX_TREE_DEPTH = 64,
	MAX_BINARY_SIZE = 1 << 30,
	MAX_BACKLOG = 4 << 20,
	BACKLOG_STEP = 8192, // Read for one frame at most.
};

enum {
	CODE_MODULE = 0,
	CODE_START = 8,
	KIND_FUNCTION = 0,
	TIER_MASK = 3,
	TIER_LIFTOFF = 1,
	TIER_TURBOFAN = 2
};

struct std_map {
	uint64_t colour, root, first, last, count;
};

struct std_map_node {
	uint64_t colour, parent, left, right, key, value;
};

struct std_vector {
	uint64_t begin, end;
};

static bool is_pointer(uint64_t word)
{
	return v8_is_object(word + V8_OBJECT_TAG);
}

static bool is_map(struct memory *memory, uint64_t remote_addr, const struct std_map *map)
{
	if (!map->count)
		return !map->root && map->first == remote_addr && map->last == remote_addr;
	return is_pointer(map->root) && is_pointer(map->first) && is_pointer(map->last) &&
	       map->count <= UINT32_MAX &&
	       memory_u64(memory, map->root + offsetof(struct std_map_node, parent)) == remote_addr;
}

/* The address of the node with the greatest key up to @p key, or 0. The tree may be changing, so check it. */
static uint64_t find_node(struct memory *memory, uint64_t map, uint64_t key, struct std_map_node *node_out)
{
	uint64_t found = 0, at = memory_u64(memory, map + offsetof(struct std_map, root));
	struct std_map_node node;
	for (int depth = 0; at && depth < MAX_TREE_DEPTH && memory_read(memory, at, &node, sizeof(node));
	     depth++) {
		if (node.key <= key) {
			found = at;
			*node_out = node;
		}
		at = node.key <= key ? node.right : node.left;
	}
	return found;
}

static bool is_code_of(struct memory *memory, uint64_t code, uint64_t module)
{
	return is_pointer(code) && memory_u64(memory, code + CODE_MODULE) == module;
}

/* The backlog follows the map. One of the two holds the module's jump tables at least. */
static bool is_owned_code(struct memory *memory, uint64_t remote_addr, uint64_t module)
{
	struct {
		struct std_map map;
		struct std_vector backlog;
	} owned;
	if (!memory_read(memory, remote_addr, &owned, sizeof(owned)) ||
	    !is_map(memory, remote_addr, &owned.map))
		return false;
	uint64_t slot =
		owned.map.count ? owned.map.root + offsetof(struct std_map_node, value) : owned.backlog.begin;
	return is_code_of(memory, memory_u64(memory, slot), module);
}

static bool find_fields(struct memory *memory, struct v8_wasm_module *module)
{
	for (unsigned i = 0; i < MODULE_WORDS && !module->owned_code; i++) {
		uint64_t field = module->object + i * V8_WORD, word = memory_u64(memory, field);
		if (module->binary) {
			module->owned_code = is_owned_code(memory, field, module->object) ? field : 0;
		} else if (is_pointer(word) && wasm_is_module(memory, memory_u64(memory, word))) {
			module->binary_field = field;
			module->binary = memory_u64(memory, word);
			module->binary_size = memory_u64(memory, word + V8_WORD);
		}
	}
	return module->owned_code && module->binary_size <= MAX_BINARY_SIZE;
}

bool v8_wasm_space_at(const struct v8_heap *heap, uint64_t spaces, uint64_t pc,
		      struct v8_wasm_module *module_out)
{
	struct std_map_node node;
	uint64_t found = find_node(heap->memory, spaces, pc, &node), object;
	if (!found || pc >= node.value ||
	    !memory_read(heap->memory, found + sizeof(node), &object, sizeof(object)))
		return false;
	*module_out = (struct v8_wasm_module){ node.key, node.value, object };
	return true;
}

bool v8_wasm_read_module(const struct v8_heap *heap, struct v8_wasm_module *module)
{
	return is_pointer(module->object) && find_fields(heap->memory, module);
}

bool v8_wasm_has_binary(struct memory *memory, const struct v8_wasm_module *module)
{
	return memory_u64(memory, memory_u64(memory, module->binary_field)) == module->binary;
}

static uint64_t find_spaces_in(const struct v8_heap *heap, uint64_t state, uint64_t pc)
{
	for (uint64_t at = state; at < state + MANAGER_WORDS * V8_WORD; at += V8_WORD) {
		struct std_map map;
		struct v8_wasm_module module;
		if (!memory_read(heap->memory, at, &map, sizeof(map)))
			break;
		if (is_map(heap->memory, at, &map) && v8_wasm_space_at(heap, at, pc, &module) &&
		    v8_wasm_read_module(heap, &module))
			return at;
	}
	return 0;
}

uint64_t v8_wasm_find_spaces(const struct v8_heap *heap, const struct mapping *mapping, uint64_t pc)
{
	// The pointer to the state is not exported. It starts as null, so it is beyond the file's bytes.
	size_t count;
	const struct segment *segments = image_segments(mapping->image, &count);
	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		uint64_t start = mapping->bias + segment->vaddr + segment->file_size;
		start -= start % V8_WORD;
		size_t words = MIN(segment->memory_size - segment->file_size, MAX_VARIABLES_SIZE) / V8_WORD;
		AUTO_FREE uint64_t *variables = memory_copy(heap->memory, start, words * V8_WORD);
		for (size_t i = 0; variables && i < words; i++) {
			uint64_t spaces =
				is_pointer(variables[i]) ? find_spaces_in(heap, variables[i], pc) : 0;
			if (spaces)
				return spaces;
		}
	}
	return 0;
}

/* The tables are one block: traps, relocations, positions, inlinings. Their sizes follow the code's. */
static void locate_tables(const struct v8_heap *heap, uint64_t object, struct v8_wasm_code *code)
{
	const struct v8_layout *layout = &heap->layout;
	struct {
		uint32_t code, relocations, positions, inlinings;
	} sizes;
	if (!layout->wasm_tables ||
	    !memory_read(heap->memory, object + layout->wasm_size, &sizes, sizeof(sizes)))
		return;
	uint32_t traps = memory_u32(heap->memory, object + layout->wasm_index - sizeof(traps));
	code->positions = memory_u64(heap->memory, object + layout->wasm_tables) + traps + sizes.relocations;
	code->positions_size = sizes.positions;
	code->inlinings_size = sizes.inlinings;
}

static bool read_code(const struct v8_heap *heap, const struct v8_wasm_module *module, uint64_t object,
		      struct v8_wasm_code *code_out)
{
	const struct v8_layout *layout = &heap->layout;
	struct memory *memory = heap->memory;
	struct v8_wasm_code code = { object, memory_u64(memory, object + CODE_START),
				     memory_u32(memory, object + layout->wasm_size),
				     memory_u32(memory, object + layout->wasm_index) };
	if (!is_code_of(memory, object, module->object) || code.start > UINT64_MAX - code.size)
		return false;

	int flags = memory_u8(memory, object + layout->wasm_flags);
	int kind = flags & ((1 << layout->wasm_kind_bits) - 1),
	    tier = flags >> layout->wasm_kind_bits & TIER_MASK;
	if (kind != KIND_FUNCTION)
		code.kind = kind == layout->wasm_jump_table ? WASM_JUMP_TABLE : WASM_WRAPPER;
	else if (tier == TIER_LIFTOFF || tier == TIER_TURBOFAN)
		code.kind = tier == TIER_LIFTOFF ? WASM_LIFTOFF : WASM_TURBOFAN;
	else
		return false;
	locate_tables(heap, object, &code);
	*code_out = code;
	return true;
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct v8_wasm_code *)a)->start, ((const struct v8_wasm_code *)b)->start);
}

/* V8 appends to the list, and empties it all at once. */
static void read_backlog(const struct v8_heap *heap, const struct v8_wasm_module *module,
			 struct v8_wasm_backlog *backlog)
{
	struct memory *memory = heap->memory;
	struct std_vector list;
	if (!memory_read(memory, module->owned_code + sizeof(struct std_map), &list, sizeof(list)))
		return;
	uint64_t count = (list.end - list.begin) / V8_WORD;
	if (backlog->count &&
	    (backlog->count > count ||
	     memory_u64(memory, list.begin + (backlog->count - 1) * V8_WORD) != backlog->last))
		backlog->count = backlog->codes.count = 0;

	size_t known = backlog->codes.count;
	for (uint64_t end = MIN(MIN(count, MAX_BACKLOG), backlog->count + BACKLOG_STEP);
	     backlog->count < end;) {
		// An entry that is being added or moved is tried again.
		struct v8_wasm_code code;
		uint64_t object = memory_u64(memory, list.begin + backlog->count * V8_WORD);
		if (!read_code(heap, module, object, &code))
			break;
		vec_push(&backlog->codes, code);
		backlog->last = object;
		backlog->count++;
	}
	if (backlog->codes.count > known)
		vec_sort(&backlog->codes, by_start);
}

static bool holds(const struct v8_wasm_code *code, uint64_t pc)
{
	return pc - code->start < code->size;
}

bool v8_wasm_code_at(const struct v8_heap *heap, const struct v8_wasm_module *module,
		     struct v8_wasm_backlog *backlog, uint64_t pc, struct v8_wasm_code *code_out)
{
	struct std_map_node node;
	struct v8_wasm_code code;
	if (find_node(heap->memory, module->owned_code, pc, &node) &&
	    read_code(heap, module, node.value, &code) && code.start == node.key && holds(&code, pc)) {
		*code_out = code;
		return true;
	}
	read_backlog(heap, module, backlog);
	size_t after = vec_partition_point(&backlog->codes, each, each->start <= pc);
	if (!after || !holds(&backlog->codes.items[after - 1], pc))
		return false;

	// Its tables last only as long as it does.
	const struct v8_wasm_code *listed = &backlog->codes.items[after - 1];
	return read_code(heap, module, listed->object, code_out) && holds(code_out, pc);
}
