#include "format/base64.h"

#include "base/buffer.h"

char *base64_encode(const void *bytes, size_t size)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	struct buffer out = { 0 };
	for (struct cursor c = cursor_over(bytes, size); c.left;) {
		size_t count = MIN(c.left, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < 3; i++)
			group = group << 8 | cursor_u8(&c);
		for (size_t i = 0; i < 4; i++)
			buffer_u8(&out, i <= count ? digits[group >> (18 - 6 * i) & 0x3f] : '=');
	}
	return buffer_text(&out);
}
