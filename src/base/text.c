#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"

size_t utf8_decode(const char *text, uint32_t *code_point_out)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80) {
		*code_point_out = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t point = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	*code_point_out = point;
	return length;
}

static bool is_printable(uint32_t point)
{
	bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
	bool layout = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
	bool barred_from_xml = point == 0xfffe || point == 0xffff;
	return !control && !layout && !barred_from_xml;
}

char *text_printable(const char *text)
{
	size_t plain = 0;
	while (text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	if (!text[plain])
		return xstrdup(text);

	struct buffer out = { 0 };
	while (*text) {
		uint32_t point;
		size_t length = utf8_decode(text, &point);
		if (length && is_printable(point)) {
			buffer_put(&out, text, length);
			text += length;
		} else {
			buffer_printf(&out, "\\x%02x", (uint8_t)*text++);
		}
	}
	return buffer_text(&out);
}

bool text_to_u64(const char *text, uint64_t *value_out)
{
	char *end;
	errno = 0;
	uint64_t value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno)
		return false;
	*value_out = value;
	return true;
}

bool text_to_duration(const char *text, uint64_t *ns_out)
{
	static const struct {
		const char *suffix;
		double ns;
	} units[] = { { "", 1e9 },  { "ns", 1 },   { "us", 1e3 },  { "ms", 1e6 },
		      { "s", 1e9 }, { "m", 60e9 }, { "h", 3600e9 } };

	char *suffix;
	double number = strtod(text, &suffix);
	for (size_t i = 0; suffix != text && i < ARRAY_SIZE(units); i++) {
		double ns = number * units[i].ns;
		if (strcmp(suffix, units[i].suffix) == 0 && ns >= 0 && ns < 4e18) {
			*ns_out = (uint64_t)(ns + 0.5);
			return true;
		}
	}
	return false;
}

char *path_for_shell(const char *path)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";

	const char *quote = *path && !path[strspn(path, plain)] ? "" : "'";
	struct buffer word = { 0 };
	buffer_printf(&word, "%s%s", quote, *path == '-' && path[1] ? "./" : "");
	for (; *path; path++)
		buffer_printf(&word, *path == '\'' ? "'\\%c'" : "%c", *path);
	buffer_puts(&word, quote);
	return buffer_text(&word);
}
