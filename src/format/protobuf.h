/* Writes the wire format of Protocol Buffers. As in proto3, a number that is 0 is left out. */
#pragma once

#include "base/buffer.h"

void protobuf_uint(struct buffer *out, unsigned field, uint64_t value);
void protobuf_fixed64(struct buffer *out, unsigned field, uint64_t value);
void protobuf_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size);
void protobuf_string(struct buffer *out, unsigned field, const char *text);

/** Writes even a 0, as a member of a oneof must. */
void protobuf_present_uint(struct buffer *out, unsigned field, uint64_t value);

/**
 * Opens a nested message, or a packed field to be filled with buffer_varint or buffer_u64.
 * @return The mark to close it with.
 */
size_t protobuf_begin(struct buffer *out, unsigned field);
void protobuf_end(struct buffer *out, size_t mark);
