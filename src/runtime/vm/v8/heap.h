/*
 * Objects in V8's heap, which are passed around as their tagged addresses. The collector may have moved or
 * freed any of them, so check a type before believing a field. What cannot be read gives 0.
 */
#pragma once

#include "base/buffer.h"
#include "process/memory.h"
#include "runtime/vm/v8/layout.h"

struct v8_heap {
	struct memory *memory;
	struct v8_layout layout;
};

enum {
	V8_WORD = 8,
	V8_ADDRESS_BITS = 48,
	V8_OBJECT_TAG = 1,
	V8_WEAK_BIT = 2,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_FIRST = 16,
	V8_TYPE_SYMBOL = 128,
	V8_NO_TYPE = -1,
};

static inline bool v8_is_object(uint64_t word)
{
	return word % V8_WORD == V8_OBJECT_TAG && word > V8_WORD && word >> V8_ADDRESS_BITS == 0;
}

/** The value of a small integer. */
static inline int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

static inline uint64_t v8_address(uint64_t object, uint64_t offset)
{
	return object - V8_OBJECT_TAG + offset;
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, uint64_t offset);

/** The instance type that objects with this map have, or V8_NO_TYPE. */
int v8_map_type(const struct v8_heap *heap, uint64_t map);

/** The instance type, or V8_NO_TYPE. What a moved object left behind still counts as the object. */
int v8_type(const struct v8_heap *heap, uint64_t object);

/** Where the collector has put @p object, as far as its old places still tell. */
uint64_t v8_follow_moves(const struct v8_heap *heap, uint64_t object);

/** @return @p object if it has that type, else 0. */
uint64_t v8_as(const struct v8_heap *heap, uint64_t object, int type);

/** The CodeKind of a Code object. */
int v8_code_kind(const struct v8_heap *heap, uint64_t code);

uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array);
uint32_t v8_bytecode_length(const struct v8_heap *heap, uint64_t bytecode);

/** Weak references come back strong. */
uint64_t v8_array_at(const struct v8_heap *heap, uint64_t array, uint32_t index);

/** Appends the contents of a byte array, and gives a cursor over them: an empty one on failure. */
struct cursor v8_read_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *buffer);

/* A stretch of a string: Latin-1 bytes, or UTF-16 units if it is wide. */
struct v8_characters {
	const void *units;
	size_t count;
	bool wide;
};

static inline uint16_t v8_character(const struct v8_characters *characters, size_t index)
{
	return characters->wide ? ((const uint16_t *)characters->units)[index]
				: ((const uint8_t *)characters->units)[index];
}

bool v8_is_string(const struct v8_heap *heap, uint64_t object);
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);

/** Shows @p visit the first @p limit characters, piece by piece. False if some could not be read. */
bool v8_visit_string(const struct v8_heap *heap, uint64_t string, uint32_t limit,
		     void (*visit)(void *context, const struct v8_characters *characters), void *context);

/** The same, from index @p from on. */
bool v8_visit_substring(const struct v8_heap *heap, uint64_t string, uint32_t from, uint32_t limit,
			void (*visit)(void *context, const struct v8_characters *characters), void *context);

/** A name or path as UTF-8 for the caller to free, or NULL. */
char *v8_read_text(const struct v8_heap *heap, uint64_t string);
