#include "runtime/vm/v8/regexp.h"

#include "base/hash.h"

enum { REGEXP_DATA = 24, WRAPPER_CODE = 8, ENCODINGS = 2 };

/* A pattern has code for strings of each encoding. Some versions hold it through a wrapper. */
static uint64_t source_of_data(const struct v8_heap *heap, uint64_t stale_data, uint64_t code)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t data = v8_follow_moves(heap, stale_data);
	for (int i = 0; i < ENCODINGS; i++) {
		uint64_t held = v8_field(heap, data, layout->regexp_code + i * V8_WORD);
		if (held != code && v8_field(heap, held, WRAPPER_CODE) != code)
			continue;
		uint64_t source = v8_field(heap, data, layout->regexp_source);
		return v8_type(heap, data) != V8_NO_TYPE && v8_is_string(heap, source) ? source : 0;
	}
	return 0;
}

uint64_t v8_regexp_source(const struct v8_heap *heap, uint64_t word, uint64_t code)
{
	// It is the RegExp object, or since 13 its data.
	return source_of_data(heap, word, code)
		       ?: source_of_data(heap, v8_field(heap, v8_follow_moves(heap, word), REGEXP_DATA),
					 code);
}

/* As a literal would have it: on one line, and with no slash that would end it. */
static void put_escaped(struct buffer *text, const char *source)
{
	static const char controls[] = "\t\n\v\f\r", letters[] = "tnvfr";
	bool in_class = false, escaped = false;
	for (const char *at = source; *at; at++) {
		const char *control = strchr(controls, *at);
		if (!escaped && (control || (*at == '/' && !in_class)))
			buffer_u8(text, '\\');
		buffer_u8(text, (uint8_t)(control ? letters[control - controls] : *at));
		if (!escaped && (*at == '[' || *at == ']'))
			in_class = *at == '[';
		escaped = !escaped && *at == '\\';
	}
}

struct function *v8_regexp_function(const struct v8_heap *heap, uint64_t source)
{
	AUTO_FREE char *raw = v8_read_text(heap, source);
	if (!raw)
		return NULL;
	AUTO_BUFFER pattern = { 0 }, name = { 0 };
	put_escaped(&pattern, raw);
	buffer_puts(&name, "[regexp /");
	buffer_put_cut(&name, buffer_text(&pattern), pattern.count, V8_MAX_PATTERN);
	buffer_u8(&name, '/');

	// Long patterns are often made by a program, and begin alike.
	if (pattern.count > V8_MAX_PATTERN)
		buffer_printf(&name, " %08x",
			      (uint32_t)hash_bytes(raw, strlen(raw), v8_string_length(heap, source)));
	buffer_u8(&name, ']');
	return function_create(buffer_text(&name), NULL, 0, NULL);
}
