/* Base64 with padding, as in RFC 4648. */
#pragma once

#include "base/buffer.h"

/** The caller frees it. */
char *base64_encode(const void *bytes, size_t size);

/** Appends the bytes. The padding may be missing. */
bool base64_decode(struct cursor text, struct buffer *out);
