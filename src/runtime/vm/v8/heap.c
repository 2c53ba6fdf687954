#include "runtime/vm/v8/heap.h"

#include <limits.h>

enum {
	MAP_INSTANCE_TYPE = 12,
	CODE_KIND_MASK = 15,
	MAX_BYTE_ARRAY = 16 << 20,
};

/* Strings have looked like this in every version. Their instance types are sets of these bits. */
enum {
	STRING_SHAPE_MASK = 7,
	STRING_SEQUENTIAL = 0,
	STRING_CONS = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICED = 3,
	STRING_THIN = 5,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16,
	STRING_TYPE_LIMIT = 128,
};

enum {
	STRING_LENGTH = 12,
	STRING_FIRST = 16, // The characters, the left half, the parent or the actual string.
	STRING_SECOND = 24, // The right half, the offset in the parent or the external characters.
	MAX_STRING_PARTS = 4096,
	STRING_CHUNK_UNITS = 32 << 10,
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? memory_u64(heap->memory, v8_address(object, offset)) : 0;
}

uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? memory_u32(heap->memory, v8_address(object, offset)) : 0;
}

int v8_map_type(const struct v8_heap *heap, uint64_t map)
{
	if (!v8_is_object(v8_field(heap, map, 0)))
		return V8_NO_TYPE;
	return memory_u16(heap->memory, v8_address(map, MAP_INSTANCE_TYPE));
}

/* The collector leaves the new address, untagged, in place of the map. A young object moves twice. */
static uint64_t follow_to_map(const struct v8_heap *heap, uint64_t *object)
{
	uint64_t map = v8_field(heap, *object, 0);
	for (int moves = 0; moves < 2 && v8_is_object(map + V8_OBJECT_TAG); moves++) {
		*object = map + V8_OBJECT_TAG;
		map = v8_field(heap, *object, 0);
	}
	return map;
}

uint64_t v8_follow_moves(const struct v8_heap *heap, uint64_t object)
{
	follow_to_map(heap, &object);
	return object;
}

int v8_type(const struct v8_heap *heap, uint64_t object)
{
	return v8_map_type(heap, follow_to_map(heap, &object));
}

uint64_t v8_as(const struct v8_heap *heap, uint64_t object, int type)
{
	return type && v8_type(heap, object) == type ? object : 0;
}

int v8_code_kind(const struct v8_heap *heap, uint64_t code)
{
	return (int)(v8_field32(heap, code, heap->layout.code_flags) & CODE_KIND_MASK);
}

static unsigned length_shift(const struct v8_heap *heap)
{
	return (unsigned)(heap->layout.array_length - V8_ARRAY_LENGTH) * CHAR_BIT;
}

uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array)
{
	return (uint32_t)MAX((int32_t)(v8_field(heap, array, V8_ARRAY_LENGTH) >> length_shift(heap)), 0);
}

uint32_t v8_bytecode_length(const struct v8_heap *heap, uint64_t bytecode)
{
	return (uint32_t)MAX(v8_smi(v8_field(heap, bytecode, V8_ARRAY_LENGTH)), 0);
}

uint64_t v8_array_at(const struct v8_heap *heap, uint64_t array, uint32_t index)
{
	if (index >= v8_array_length(heap, array))
		return 0;
	return v8_field(heap, array, V8_ARRAY_FIRST + (uint64_t)index * V8_WORD) & ~(uint64_t)V8_WEAK_BIT;
}

struct cursor v8_read_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *buffer)
{
	// An oddball stands for a table that is absent, and has no small integer where the length would be.
	uint64_t length = v8_field(heap, array, V8_ARRAY_LENGTH);
	uint32_t size = (uint32_t)(length >> length_shift(heap));
	if (length != (uint64_t)size << length_shift(heap) || !size || size > MAX_BYTE_ARRAY)
		return cursor_over(NULL, 0);
	uint8_t *bytes = buffer_grow(buffer, size);
	return cursor_over(
		bytes, memory_read(heap->memory, v8_address(array, V8_ARRAY_FIRST), bytes, size) ? size : 0);
}

static bool is_string_type(int type)
{
	return type >= 0 && type < STRING_TYPE_LIMIT;
}

bool v8_is_string(const struct v8_heap *heap, uint64_t object)
{
	return is_string_type(v8_type(heap, object));
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	return v8_field32(heap, string, STRING_LENGTH);
}

struct string_part {
	uint64_t string;
	uint32_t from, count;
};

struct string_reader {
	const struct v8_heap *heap;
	void (*visit)(void *context, const struct v8_characters *characters);
	void *context;
	VEC(struct string_part) parts; // Yet to be read, last first.
};

static bool visit_flat(struct string_reader *reader, uint64_t remote_addr, bool wide, struct string_part part)
{
	size_t unit_size = wide ? 2 : 1;
	AUTO_FREE void *units = xmalloc(MIN(part.count, STRING_CHUNK_UNITS) * unit_size);
	for (uint64_t done = 0; done < part.count; done += STRING_CHUNK_UNITS) {
		size_t count = MIN(part.count - done, STRING_CHUNK_UNITS);
		if (!memory_read(reader->heap->memory, remote_addr + (part.from + done) * unit_size, units,
				 count * unit_size))
			return false;
		reader->visit(reader->context, &(struct v8_characters){ units, count, wide });
	}
	return true;
}

static bool visit_part(struct string_reader *reader, struct string_part part)
{
	const struct v8_heap *heap = reader->heap;
	int type = v8_type(heap, part.string);
	if (!is_string_type(type) ||
	    (uint64_t)part.from + part.count > v8_field32(heap, part.string, STRING_LENGTH))
		return false;

	bool wide = !(type & STRING_ONE_BYTE);
	uint64_t first = v8_field(heap, part.string, STRING_FIRST);
	uint64_t second = v8_field(heap, part.string, STRING_SECOND);
	switch (type & STRING_SHAPE_MASK) {
	case STRING_SEQUENTIAL:
		return visit_flat(reader, v8_address(part.string, STRING_FIRST), wide, part);
	case STRING_EXTERNAL:
		return !(type & STRING_UNCACHED) && visit_flat(reader, second, wide, part);
	case STRING_THIN:
		vec_push(&reader->parts, (struct string_part){ first, part.from, part.count });
		return true;
	case STRING_SLICED:
		vec_push(&reader->parts,
			 (struct string_part){ first, part.from + v8_smi(second), part.count });
		return true;
	case STRING_CONS: {
		uint32_t split = v8_field32(heap, first, STRING_LENGTH);
		uint32_t left = part.from < split ? MIN(part.count, split - part.from) : 0;
		vec_push(&reader->parts,
			 (struct string_part){ second, part.from + left - split, part.count - left });
		vec_push(&reader->parts, (struct string_part){ first, part.from, left });
		return true;
	}
	default:
		return false;
	}
}

bool v8_visit_string(const struct v8_heap *heap, uint64_t string, uint32_t limit,
		     void (*visit)(void *context, const struct v8_characters *characters), void *context)
{
	return v8_visit_substring(heap, string, 0, limit, visit, context);
}

bool v8_visit_substring(const struct v8_heap *heap, uint64_t string, uint32_t from, uint32_t limit,
			void (*visit)(void *context, const struct v8_characters *characters), void *context)
{
	struct string_reader reader = { heap, visit, context };
	uint32_t length = v8_string_length(heap, string);
	vec_push(&reader.parts, (struct string_part){ string, from, MIN(length - MIN(from, length), limit) });
	bool whole = v8_is_string(heap, string);
	for (unsigned seen = 0; whole && reader.parts.count; seen++) {
		struct string_part part = reader.parts.items[--reader.parts.count];
		whole = seen < MAX_STRING_PARTS && (!part.count || visit_part(&reader, part));
	}
	vec_free(&reader.parts);
	return whole;
}

enum { SURROGATE_MASK = 0xfc00, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, REPLACEMENT = 0xfffd };

static void append_text(void *context, const struct v8_characters *characters)
{
	for (size_t i = 0; i < characters->count; i++) {
		uint32_t unit = v8_character(characters, i);
		uint32_t next = i + 1 < characters->count ? v8_character(characters, i + 1) : 0;
		if ((unit & SURROGATE_MASK) == HIGH_SURROGATE && (next & SURROGATE_MASK) == LOW_SURROGATE) {
			buffer_utf8(context,
				    0x10000 + ((unit - HIGH_SURROGATE) << 10) + (next - LOW_SURROGATE));
			i++;
		} else {
			bool surrogate = unit >= HIGH_SURROGATE && (unit & SURROGATE_MASK) <= LOW_SURROGATE;
			buffer_utf8(context, surrogate || !unit ? REPLACEMENT : unit);
		}
	}
}

char *v8_read_text(const struct v8_heap *heap, uint64_t string)
{
	AUTO_BUFFER text = { 0 };
	return v8_visit_string(heap, string, FUNCTION_MAX_TEXT, append_text, &text)
		       ? xstrdup(buffer_text(&text))
		       : NULL;
}
