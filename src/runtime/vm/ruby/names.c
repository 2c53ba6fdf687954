#include "runtime/vm/ruby/names.h"

#include "base/hash.h"
#include "base/text.h"
#include "code/cache_policies.h"
#include "runtime/vm/ruby/classes.h"

enum {
	MAX_KEPT = 1 << 16,
	PATH_AS_GIVEN = 0,
	PATH_REAL = 1,
	LINE_ENTRY_SIZE = 12,

	// The index from bytecode offsets to line entries is a bit vector with running totals.
	SHORT_RANKS = 54,
	SHORT_RANKS_PER_WORD = 9,
	BLOCK_BITS = 512,
};

struct line_table {
	uint64_t entries, offsets;
	uint32_t count;
	uint64_t index;
};

struct index_block {
	uint32_t rank;
	uint64_t word_ranks; // Nine bits for each word after the first.
	uint64_t words[BLOCK_BITS / 64];
};

/* How many line entries begin at or before @p offset. */
static uint64_t rank_at(const struct ruby_vm *vm, uint64_t index, uint64_t offset)
{
	if (offset < SHORT_RANKS)
		return ruby_word(vm, index + offset / SHORT_RANKS_PER_WORD * RUBY_WORD) >>
			       offset % SHORT_RANKS_PER_WORD * 7 &
		       0x7f;

	struct index_block block;
	uint64_t blocks = index + (uint64_t)SHORT_RANKS / SHORT_RANKS_PER_WORD * RUBY_WORD;
	uint64_t bit = offset - SHORT_RANKS, word = bit % BLOCK_BITS / 64;
	if (!memory_read(vm->memory, blocks + bit / BLOCK_BITS * sizeof(block), &block, sizeof(block)))
		return 0;
	return block.rank + (word ? block.word_ranks >> (word - 1) * 9 & 0x1ff : 0) +
	       (uint64_t)__builtin_popcountll(block.words[word] << (63 - bit % 64));
}

static uint32_t line_at(const struct ruby_vm *vm, uint64_t body, uint64_t pc)
{
	uint64_t offset = (pc - RUBY_FIELD(vm, body, body_bytecode)) / RUBY_WORD;
	struct line_table table;
	if (offset > memory_u32(vm->memory, body + vm->layout.body_size) ||
	    !memory_read(vm->memory, body + vm->layout.body_lines, &table, sizeof(table)))
		return 0;

	// The pc is already past the instruction that is running.
	uint64_t entry = table.count == 1 ? 0 : rank_at(vm, table.index, offset - (offset > 0)) - 1;
	int32_t line = entry < table.count
			       ? (int32_t)memory_u32(vm->memory, table.entries + entry * LINE_ENTRY_SIZE)
			       : 0;
	return (uint32_t)MAX(line, 0);
}

static uint64_t body_of(const struct ruby_vm *vm, uint64_t iseq)
{
	return ruby_is(vm, iseq, RUBY_ISEQ) ? RUBY_FIELD(vm, iseq, iseq_body) : 0;
}

static char *path_of(const struct ruby_vm *vm, uint64_t body)
{
	uint64_t path = RUBY_FIELD(vm, body, body_path);
	return ruby_string(vm, path)				     ?:
		       ruby_string(vm, ruby_array_item(vm, path, PATH_REAL)) ?:
								       ruby_string(vm, ruby_array_item(vm, path, PATH_AS_GIVEN));
}

static struct function *intern_function(struct ruby_names *names, const char *name, const char *file,
					uint32_t line)
{
	uint64_t key = hash_bytes(name, strlen(name), hash_bytes(file, strlen(file), line));
	struct map_entry *entry = cache_insert(&names->functions, key);
	if (!entry->pointer)
		entry->pointer = function_create(name, file, line, NULL);
	return entry->pointer;
}

static bool name_c_method(struct ruby_names *names, const struct ruby_vm *vm, uint64_t method,
			  struct ruby_place *place_out)
{
	uint64_t definition = RUBY_FIELD(vm, method, entry_definition);
	AUTO_FREE char *label = method ? ruby_id_name(vm, RUBY_FIELD(vm, definition, definition_id)) : NULL;
	if (!label)
		return false;
	AUTO_FREE char *owner = ruby_owner_prefix(vm, RUBY_FIELD(vm, method, entry_owner));
	AUTO_FREE char *name = xasprintf("%s%s", owner ?: "", label);
	*place_out = (struct ruby_place){ intern_function(names, name, "", 0),
					  .c_function = RUBY_FIELD(vm, definition, definition_code) };
	return true;
}

static bool is_written_in(const struct ruby_vm *vm, const char *base_label, uint64_t method)
{
	uint64_t body =
		body_of(vm, RUBY_FIELD(vm, RUBY_FIELD(vm, method, entry_definition), definition_code));
	AUTO_FREE char *label = body ? ruby_string(vm, RUBY_FIELD(vm, body, body_base_label)) : NULL;
	return label && strcmp(label, base_label) == 0;
}

static uint32_t first_line_of(const struct ruby_vm *vm, uint64_t body)
{
	int32_t line = (int32_t)memory_u32(vm->memory, body + vm->layout.body_first_line);
	return (uint32_t)MAX(line, 0) >> vm->layout.tagged_first_line;
}

static bool name_bytecode(struct ruby_names *names, const struct ruby_vm *vm, const struct ruby_frame *frame,
			  struct ruby_place *place_out)
{
	uint64_t method = ruby_frame_method(vm, frame), body = body_of(vm, frame->iseq);
	AUTO_FREE char *label = ruby_string(vm, RUBY_FIELD(vm, body, body_label));
	AUTO_FREE char *base_label = ruby_string(vm, RUBY_FIELD(vm, body, body_base_label));
	AUTO_FREE char *path = path_of(vm, body);
	if (!label || !base_label || !path)
		return false;

	// A frame can be on the stack before it is filled in, and then has the iseq of an earlier call.
	bool in_method = method && text_ends_with(label, base_label) && is_written_in(vm, base_label, method);
	if (frame->kind == RUBY_FRAME_METHOD && !in_method)
		return false;

	AUTO_FREE char *owner = in_method ? ruby_owner_prefix(vm, RUBY_FIELD(vm, method, entry_owner)) : NULL;
	AUTO_FREE char *name = owner ? xasprintf("%.*s%s%s", (int)(strlen(label) - strlen(base_label)), label,
						 owner, base_label)
				     : TAKE(label);
	*place_out = (struct ruby_place){ intern_function(names, name, path, first_line_of(vm, body)),
					  line_at(vm, body, frame->pc) };
	return true;
}

static uint64_t hash_bytecode(const struct ruby_vm *vm, const struct ruby_frame *frame)
{
	uint64_t body = body_of(vm, frame->iseq);
	AUTO_FREE char *label = ruby_string(vm, RUBY_FIELD(vm, body, body_label)), *path = path_of(vm, body);
	if (!label || !path)
		return 0;
	uint64_t lines = map_pair(first_line_of(vm, body), line_at(vm, body, frame->pc));
	return hash_bytes(label, strlen(label), hash_bytes(path, strlen(path), lines));
}

/*
 * Ruby never uses a method's serial number twice, and a method that lives keeps its code. Other code can be
 * freed while its method lives on, as that of an eval is, so it goes by what it says.
 */
uint64_t ruby_frame_stamp(const struct ruby_vm *vm, const struct ruby_frame *frame)
{
	uint64_t method = ruby_frame_method(vm, frame);
	uint64_t definition = method ? RUBY_FIELD(vm, method, entry_definition) : 0;
	uint64_t serial = definition ? RUBY_FIELD(vm, definition, definition_serial) : 0;
	uint64_t owner = definition ? RUBY_FIELD(vm, method, entry_owner) : 0, code = frame->pc;
	if (frame->kind == RUBY_FRAME_C_METHOD)
		code = serial ? 0 : RUBY_FIELD(vm, definition, definition_id);
	else if (frame->kind == RUBY_FRAME_CODE || !serial)
		code = hash_bytecode(vm, frame);
	uint64_t key[] = { serial, owner, frame->iseq, code };
	return hash_bytes(key, sizeof(key), frame->kind);
}

bool ruby_name_frame(struct ruby_names *names, const struct ruby_vm *vm, const struct ruby_frame *frame,
		     uint64_t stamp, struct ruby_place *place_out)
{
	const struct ruby_place *known = cache_get(&names->places, stamp);
	if (known) {
		*place_out = *known;
		return true;
	}
	struct ruby_place place;
	bool named = frame->kind == RUBY_FRAME_C_METHOD
			     ? name_c_method(names, vm, ruby_frame_method(vm, frame), &place)
			     : name_bytecode(names, vm, frame, &place);

	// A name can lack its class only because the time for reads ran out. Then the stamp fails too.
	if (!named || ruby_frame_stamp(vm, frame) != stamp)
		return false;
	function_hold(place.function);
	cache_insert(&names->places, stamp)->pointer = xmemdup(&place, sizeof(place));
	*place_out = place;
	return true;
}

static void drop_place(void *pointer)
{
	AUTO_FREE struct ruby_place *place = pointer;
	function_drop(place->function);
}

static const struct cache_policy place_policy = { CACHE_IDLE_NS, drop_place };

void ruby_names_trim(struct ruby_names *names, uint64_t now_ns)
{
	cache_expire(&names->places, &place_policy, now_ns);
	cache_expire(&names->functions, &cache_of_functions, now_ns);
	if (cache_count(&names->functions) + cache_count(&names->places) > MAX_KEPT)
		ruby_names_deinit(names);
}

void ruby_names_deinit(struct ruby_names *names)
{
	cache_clear(&names->places, &place_policy);
	cache_clear(&names->functions, &cache_of_functions);
}
