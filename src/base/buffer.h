/* Growing bytes: the cursor's counterpart for writing. Integers go in little-endian. */
#pragma once

#include <stdint.h>

#include "base/cursor.h"
#include "base/vec.h"

struct buffer {
	uint8_t *items;
	size_t count, capacity;
};

/** @return Room for @p size more bytes, which already count. */
uint8_t *buffer_grow(struct buffer *buffer, size_t size);
void buffer_put(struct buffer *buffer, const void *bytes, size_t size);
void buffer_u8(struct buffer *buffer, uint8_t value);
void buffer_u16(struct buffer *buffer, uint16_t value);
void buffer_u32(struct buffer *buffer, uint32_t value);
void buffer_u64(struct buffer *buffer, uint64_t value);
void buffer_varint(struct buffer *buffer, uint64_t value);
void buffer_zigzag(struct buffer *buffer, int64_t value);
void buffer_utf8(struct buffer *buffer, uint32_t code_point);

/** Neither of these adds a NUL. */
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);

/** The first @p limit bytes of longer UTF-8, in whole characters, are followed by "...". */
void buffer_put_cut(struct buffer *buffer, const char *text, size_t length, size_t limit);

/** The contents as a string, valid until the buffer changes. The NUL does not count. */
char *buffer_text(struct buffer *buffer);

void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_deinit(struct buffer *buffer);

static inline struct cursor buffer_cursor(const struct buffer *buffer)
{
	return cursor_over(buffer->items, buffer->count);
}

#define AUTO_BUFFER CLEANUP(buffer_deinit) struct buffer
