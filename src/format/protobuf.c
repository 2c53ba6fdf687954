#include "format/protobuf.h"

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_LENGTH };

enum { MAX_VARINT_SIZE = 10 };

static void put_tag(struct buffer *out, unsigned field, enum wire_type type)
{
	buffer_varint(out, field << 3 | type);
}

void protobuf_present_uint(struct buffer *out, unsigned field, uint64_t value)
{
	put_tag(out, field, WIRE_VARINT);
	buffer_varint(out, value);
}

void protobuf_uint(struct buffer *out, unsigned field, uint64_t value)
{
	if (value)
		protobuf_present_uint(out, field, value);
}

void protobuf_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
	if (value) {
		put_tag(out, field, WIRE_FIXED64);
		buffer_u64(out, value);
	}
}

void protobuf_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	put_tag(out, field, WIRE_LENGTH);
	buffer_varint(out, size);
	buffer_put(out, bytes, size);
}

void protobuf_string(struct buffer *out, unsigned field, const char *text)
{
	protobuf_bytes(out, field, text, strlen(text));
}

size_t protobuf_begin(struct buffer *out, unsigned field)
{
	put_tag(out, field, WIRE_LENGTH);
	return out->count;
}

void protobuf_end(struct buffer *out, size_t mark)
{
	// The length is written after the contents, and then moved in front of them.
	size_t end = out->count;
	buffer_varint(out, end - mark);
	size_t size = out->count - end;
	uint8_t length[MAX_VARINT_SIZE];
	memcpy(length, out->items + end, size);
	memmove(out->items + mark + size, out->items + mark, end - mark);
	memcpy(out->items + mark, length, size);
}
