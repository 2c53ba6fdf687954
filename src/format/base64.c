#include "format/base64.h"

#include <nettle/base64.h>

char *base64_encode(const void *bytes, size_t size)
{
	char *text = xcalloc(BASE64_ENCODE_RAW_LENGTH(size) + 1, 1);
	base64_encode_raw(text, size, bytes);
	return text;
}

bool base64_decode(struct cursor text, struct buffer *out)
{
	struct base64_decode_ctx decoder;
	base64_decode_init(&decoder);
	size_t start = out->count, size = BASE64_DECODE_LENGTH(text.left);
	bool decoded = base64_decode_update(&decoder, &size, buffer_grow(out, size), text.left,
					    (const char *)text.next);
	out->count = start + (decoded ? size : 0);
	return decoded;
}
