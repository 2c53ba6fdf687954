#include "format/url.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "format/base64.h"

static const char *after_scheme(const char *text)
{
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || text[length] == '-' || text[length] == '+')
		length++;
	return length ? text_after(text + length, "://") : NULL;
}

bool url_has_scheme(const char *text)
{
	return after_scheme(text);
}

/* A percent sign that begins no escape stands for itself, since some tools escape nothing. */
static void put_unescaped(struct buffer *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		bool is_escape = text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
				 isxdigit((unsigned char)text[i + 2]);
		uint8_t byte = is_escape ? strtoul((char[]){ text[i + 1], text[i + 2], 0 }, NULL, 16) : 0;
		buffer_u8(out, byte ?: text[i]);
		i += byte ? 2 : 0;
	}
}

/* Takes out "." and "..", by the text alone. */
static char *normalized(char *path)
{
	struct buffer out = { 0 };
	bool is_absolute = *path == '/';
	size_t removable = 0;
	for (const char *name; (name = strsep(&path, "/"));) {
		bool is_up = strcmp(name, "..") == 0;
		if (is_up && removable) {
			removable--;
			const uint8_t *slash = memrchr(out.items, '/', out.count);
			out.count = slash ? (size_t)(slash - out.items) : 0;
		} else if (*name && strcmp(name, ".") != 0 && !(is_up && is_absolute)) {
			removable += !is_up;
			buffer_printf(&out, "%s%s", out.count || is_absolute ? "/" : "", name);
		}
	}
	return buffer_text(&out);
}

char *url_resolve(const char *base_path, const char *url)
{
	if (text_after(url, "http://") || text_after(url, "https://") || text_after(url, "//"))
		return xstrdup(url);

	AUTO_BUFFER path = { 0 };
	const char *host = after_scheme(url);
	if (host) {
		bool is_file = text_after(url, "file:");
		url = strchr(host, '/') ?: host;
		url += !is_file && *url == '/';
	} else if (*url != '/') {
		buffer_put(&path, base_path, (size_t)(path_base(base_path) - base_path));
	}
	put_unescaped(&path, url, strlen(url));
	return normalized(buffer_text(&path));
}

char *url_resolve_file(const char *base_path, const char *url)
{
	AUTO_FREE char *bare = xstrndup(url, strcspn(url, "?#"));
	return url_resolve(base_path, bare);
}

char *url_script_path(const char *name)
{
	return text_after(name, "file://") ? url_resolve_file("", name) : xstrdup(name);
}

bool url_decode_data(const char *url, struct buffer *out)
{
	static const char mark[] = ";base64";
	const char *comma = strchr(url, ',');
	if (!comma)
		return false;
	if ((size_t)(comma - url) < strlen(mark) ||
	    strncasecmp(comma - strlen(mark), mark, strlen(mark)) != 0) {
		put_unescaped(out, comma + 1, strlen(comma + 1));
		return true;
	}
	AUTO_BUFFER text = { 0 };
	put_unescaped(&text, comma + 1, strlen(comma + 1));
	return base64_decode(buffer_cursor(&text), out);
}
