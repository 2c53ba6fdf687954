/*
 * The way to read untrusted bytes. A cursor stays failed once it overruns and then gives zeroes, so
 * read a whole record and check once before using any field.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
	bool big_endian;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .left = size };
}

/** @return The next @p size bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *c, uint64_t size)
{
	c->overrun |= c->left < size;
	if (c->overrun || !c->next)
		return NULL;
	const uint8_t *bytes = c->next;
	c->next += size;
	c->left -= size;
	return bytes;
}

/** Splits the next @p size bytes off as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *c, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(c, size);
	return (struct cursor){ bytes, bytes ? size : 0, c->overrun, c->big_endian };
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	const uint8_t *byte = cursor_bytes(c, 1);
	return byte ? *byte : 0;
}

#define DEFINE_CURSOR_READ(bits) \
	static inline uint##bits##_t cursor_u##bits(struct cursor *c) \
	{ \
		uint##bits##_t value = 0; \
		const uint8_t *bytes = cursor_bytes(c, sizeof(value)); \
		if (bytes) \
			memcpy(&value, bytes, sizeof(value)); \
		return c->big_endian ? be##bits##toh(value) : le##bits##toh(value); \
	}
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

/** Unsigned LEB128, which is also protobuf's varint. */
static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(c);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->overrun = true;
	return 0;
}

static inline int64_t cursor_zigzag(struct cursor *c)
{
	uint64_t value = cursor_varint(c);
	return (int64_t)((value >> 1) ^ -(value & 1));
}

/** @return The NUL-terminated string at the cursor, or "" after an overrun. */
static inline const char *cursor_string(struct cursor *c)
{
	const uint8_t *end = c->left ? memchr(c->next, 0, c->left) : NULL;
	const uint8_t *text = cursor_bytes(c, end ? (size_t)(end - c->next) + 1 : UINT64_MAX);
	return text ? (const char *)text : "";
}
