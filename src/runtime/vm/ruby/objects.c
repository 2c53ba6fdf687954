#include "runtime/vm/ruby/objects.h"

#include "code/function.h"

enum {
	TYPE_MASK = 0x1f,
	INTERNAL_TYPE_MASK = 0xf000 | TYPE_MASK,

	LENGTH = 16, // Of a string or an array, unless its flags hold that.
	STRING_BYTES = 24,
	STRING_ON_HEAP = 1 << 13,
	ARRAY_ITEMS = 32,
	ARRAY_EMBEDDED = 1 << 13,
	EMBEDDED = 16, // Where the contents begin when no length comes first.

	SYMBOLS_IDS = 16, // An array of arrays of pairs: name and symbol.
	IDS_PER_ARRAY = 512,
	ID_SCOPE_BITS = 4,
	MAX_ID_COUNT = 1 << 26,
	MAX_DATA_SIZE = 1 << 20,
};

bool ruby_is(const struct ruby_vm *vm, uint64_t object, enum ruby_type type)
{
	uint64_t mask = (type & TYPE_MASK) == RUBY_INTERNAL ? INTERNAL_TYPE_MASK : TYPE_MASK;
	return object && object % RUBY_WORD == 0 && (ruby_word(vm, object) & mask) == type;
}

uint64_t ruby_array_item(const struct ruby_vm *vm, uint64_t array, uint64_t index)
{
	if (!ruby_is(vm, array, RUBY_ARRAY))
		return 0;
	uint64_t flags = ruby_word(vm, array), length, items;
	if (flags & ARRAY_EMBEDDED) {
		length = flags >> 15 & (vm->layout.fixed_slots ? 0x3 : 0x7f);
		items = array + EMBEDDED;
	} else {
		length = ruby_word(vm, array + LENGTH);
		items = ruby_word(vm, array + ARRAY_ITEMS);
	}
	return index < length ? ruby_word(vm, items + index * RUBY_WORD) : 0;
}

char *ruby_string(const struct ruby_vm *vm, uint64_t string)
{
	if (!ruby_is(vm, string, RUBY_STRING))
		return NULL;
	uint64_t flags = ruby_word(vm, string), length = ruby_word(vm, string + LENGTH);
	uint64_t bytes = string + STRING_BYTES;
	if (flags & STRING_ON_HEAP) {
		bytes = ruby_word(vm, bytes);
	} else if (vm->layout.fixed_slots) {
		length = flags >> 14 & 0x1f;
		bytes = string + EMBEDDED;
	}
	return memory_copy(vm->memory, bytes, MIN(length, FUNCTION_MAX_TEXT));
}

static char *name_in(const struct ruby_vm *vm, uint64_t symbols, uint64_t id)
{
	uint64_t serial = id > vm->layout.last_operator_id ? id >> ID_SCOPE_BITS : id;
	uint64_t pairs = ruby_array_item(vm, ruby_word(vm, symbols + SYMBOLS_IDS), serial / IDS_PER_ARRAY);
	return ruby_string(vm, ruby_array_item(vm, pairs, serial % IDS_PER_ARRAY * 2));
}

char *ruby_id_name(const struct ruby_vm *vm, uint64_t id)
{
	return vm->symbols ? name_in(vm, vm->symbols, id) : NULL;
}

/* The table begins with the number of IDs, and an operator of one character is its own ID. */
bool ruby_find_symbols(struct ruby_vm *vm, uint64_t bss_addr)
{
	uint64_t count;
	for (uint64_t at = bss_addr;
	     bss_addr - at < MAX_DATA_SIZE && memory_read(vm->memory, at, &count, sizeof(count));
	     at -= RUBY_WORD) {
		if (count < IDS_PER_ARRAY || count > MAX_ID_COUNT)
			continue;
		AUTO_FREE char *name = name_in(vm, at, '+');
		if (name && strcmp(name, "+") == 0) {
			vm->symbols = at;
			return true;
		}
	}
	return false;
}
