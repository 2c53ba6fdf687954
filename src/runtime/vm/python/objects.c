#include "runtime/vm/python/objects.h"

/* A string's state, after the bits that say how it is interned. Its kind is the size of a character. */
enum { STRING_KIND = 7, STRING_COMPACT = 8, STRING_ASCII = 16 };

/* File names keep a byte that is not UTF-8 as one of these surrogates. */
enum { ESCAPED_BYTES = 0xdc80, ESCAPED_BYTE_COUNT = 0x80 };

char *python_string(const struct python_vm *vm, uint64_t string)
{
	const struct python_layout *layout = &vm->layout;
	uint32_t state = PYTHON_U32(vm, string, string_state) >>
			 (layout->free_threaded ? layout->free_threaded_kind : layout->string_kind);
	size_t width = state & STRING_KIND,
	       length = MIN(PYTHON_WORD(vm, string, string_length), FUNCTION_MAX_TEXT);
	if (width != 1 && width != 2 && width != 4)
		return NULL;

	uint64_t data = string + (uint64_t)layout->string_ascii_data;
	if (state & STRING_COMPACT && state & STRING_ASCII)
		return memory_copy(vm->memory, data, length);
	data += (uint64_t)layout->string_wide_extra;
	if (!(state & STRING_COMPACT)) // An instance of a subclass.
		data = memory_u64(vm->memory, data);
	AUTO_FREE uint8_t *characters = memory_copy(vm->memory, data, length * width);
	if (!characters)
		return NULL;

	AUTO_BUFFER text = { 0 };
	for (size_t i = 0; i < length; i++) {
		uint32_t character = 0;
		memcpy(&character, characters + i * width, width);
		if (character - ESCAPED_BYTES < ESCAPED_BYTE_COUNT)
			buffer_u8(&text, (uint8_t)character);
		else
			buffer_utf8(&text, character);
	}
	return xstrdup(buffer_text(&text));
}

/* The symbol will not do, since a program may have its own copy of the type, or no symbols. */
bool python_is_a(const struct python_vm *vm, uint64_t object, const char *type_name, uint64_t *known_type)
{
	uint64_t type = PYTHON_WORD(vm, object, object_type);
	if (type && !*known_type) {
		AUTO_FREE char *name =
			memory_string(vm->memory, PYTHON_WORD(vm, type, type_name), strlen(type_name));
		if (name && strcmp(name, type_name) == 0)
			*known_type = type;
	}
	return type && type == *known_type;
}
