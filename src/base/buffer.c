#include "base/buffer.h"

uint8_t *buffer_grow(struct buffer *buffer, size_t size)
{
	vec_reserve(buffer, buffer->count + size);
	buffer->count += size;
	return buffer->items + buffer->count - size;
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_grow(buffer, size), bytes, size);
}

void buffer_u8(struct buffer *buffer, uint8_t value)
{
	*buffer_grow(buffer, 1) = value;
}

void buffer_u16(struct buffer *buffer, uint16_t value)
{
	buffer_put(buffer, &(uint16_t){ htole16(value) }, sizeof(value));
}

void buffer_u32(struct buffer *buffer, uint32_t value)
{
	buffer_put(buffer, &(uint32_t){ htole32(value) }, sizeof(value));
}

void buffer_u64(struct buffer *buffer, uint64_t value)
{
	buffer_put(buffer, &(uint64_t){ htole64(value) }, sizeof(value));
}

void buffer_varint(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_u8(buffer, (uint8_t)value | 0x80);
	buffer_u8(buffer, (uint8_t)value);
}

void buffer_zigzag(struct buffer *buffer, int64_t value)
{
	buffer_varint(buffer, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

void buffer_utf8(struct buffer *buffer, uint32_t code_point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
	buffer_u8(buffer, (uint8_t)(leads[more] | code_point >> 6 * more));
	while (more--)
		buffer_u8(buffer, 0x80 | (code_point >> 6 * more & 0x3f));
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	buffer_puts(buffer, text);
}

void buffer_put_cut(struct buffer *buffer, const char *text, size_t length, size_t limit)
{
	size_t kept = MIN(length, limit);
	while (kept && kept < length && (text[kept] & 0xc0) == 0x80)
		kept--;
	buffer_put(buffer, text, kept);
	if (kept < length)
		buffer_puts(buffer, "...");
}

char *buffer_text(struct buffer *buffer)
{
	buffer_u8(buffer, 0);
	buffer->count--;
	return (char *)buffer->items;
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
	vec_splice(buffer, 0, size, 0);
}

void buffer_deinit(struct buffer *buffer)
{
	vec_free(buffer);
}
