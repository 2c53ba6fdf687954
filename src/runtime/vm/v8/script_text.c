#include "runtime/vm/v8/script_text.h"

#include "base/text.h"
#include "format/javascript.h"
#include "format/source_map.h"
#include "runtime/vm/v8/deno_cache.h"

enum {
	NOT_ASCII = 0x80,
	SPREAD_PROBES = 16,
	HEAD_REACH = 256, // To each side of a function's start.
	VARIABLE_REACH = 4 << 10,
	CLASS_REACH = 64 << 10, // From a constructor back to its class.
	COMMENT_SIZE = sizeof("\r\n//# sourceMappingURL=\r\n"),
	MAX_URL_LENGTH = SOURCE_MAP_MAX_SIZE,
};

/* One byte for each UTF-16 unit, so that offsets stay what they are. */
static void put_narrow(void *context, const struct v8_characters *characters)
{
	struct v8_characters text = *characters;
	uint8_t *room = buffer_grow(context, text.count);
	for (size_t i = 0; i < text.count; i++) {
		uint16_t unit = v8_character(&text, i);
		room[i] = unit && unit < NOT_ASCII ? (uint8_t)unit : NOT_ASCII;
	}
}

/* A part of a script's text. */
struct text_window {
	struct buffer text;
	uint32_t from;
};

static void window_deinit(struct text_window *window)
{
	buffer_deinit(&window->text);
}

#define AUTO_WINDOW CLEANUP(window_deinit) struct text_window

static bool read_around(const struct v8_heap *heap, const struct v8_script *script, uint32_t offset,
			uint32_t before, uint32_t after, struct text_window *window)
{
	window->from = offset - MIN(offset, before);
	window->text.count = 0;
	return v8_visit_substring(heap, script->source, window->from, offset - window->from + after,
				  put_narrow, &window->text) &&
	       window->text.count >= offset - window->from;
}

static struct script_place place_at(const struct v8_script *script, uint32_t offset)
{
	uint32_t line = (uint32_t)vec_partition_point(&script->line_starts, start, *start <= offset) - 1;
	return (struct script_place){ line, offset - script->line_starts.items[line] };
}

/* The window must reach SCRIPT_PROBE_COLUMNS to each side of @p offset. */
static struct script_probe probe_around(const struct v8_script *script, struct text_window *window,
					uint32_t offset)
{
	struct script_probe probe = { place_at(script, offset) };
	uint32_t back = MIN(probe.from.column, SCRIPT_PROBE_COLUMNS / 2);
	probe.from.column -= back;
	const char *text = buffer_text(&window->text) + (offset - back - window->from);
	size_t length = strcspn(text, "\r\n");
	for (size_t i = 1; i < SCRIPT_PROBE_COLUMNS; i++) {
		if (i > length || (js_is_letter(text[i - 1]) && js_is_letter(text[i])))
			probe.no_token |= UINT64_C(1) << i;
		else if (i < length && strchr(",;:=)]}<>&|?", text[i]))
			probe.no_name |= UINT64_C(1) << i;
	}
	return probe;
}

/* Any change of length moves what follows it, so the end tells the most. */
static bool add_probes(const struct v8_heap *heap, const struct v8_script *script, uint32_t code_end,
		       struct script *described)
{
	AUTO_WINDOW window = { 0 };
	uint32_t step = MAX(code_end / SPREAD_PROBES + 1, SCRIPT_PROBE_COLUMNS);
	for (int64_t offset = (int64_t)code_end - 2; offset >= 0; offset -= step) {
		if (!read_around(heap, script, (uint32_t)offset, SCRIPT_PROBE_COLUMNS, SCRIPT_PROBE_COLUMNS,
				 &window))
			return false;
		vec_push(&described->probes, probe_around(script, &window, (uint32_t)offset));
	}
	return true;
}

static void add_to_checksum(void *context, const struct v8_characters *characters)
{
	AUTO_BUFFER narrow = { 0 };
	if (characters->wide)
		put_narrow(&narrow, characters);
	script_checksum_add(context, characters->wide ? narrow.items : characters->units, characters->count,
			    UINT32_MAX);
}

/* An inline map is ASCII, and may be large enough for the plain copy to matter. */
static void put_url(void *context, const struct v8_characters *characters)
{
	if (characters->wide)
		put_narrow(context, characters);
	else
		buffer_put(context, characters->units, characters->count);
}

/* V8 has found the comment already. "" if there is none, and NULL on failure. */
static char *read_map_url(const struct v8_heap *heap, uint64_t url)
{
	if (!v8_is_string(heap, url))
		return xstrdup("");
	AUTO_FREE char *beginning = v8_read_text(heap, url);
	if (!beginning || !text_after(beginning, "data:"))
		return TAKE(beginning);

	AUTO_BUFFER whole = { 0 };
	if (!v8_visit_string(heap, url, MAX_URL_LENGTH, put_url, &whole))
		return NULL;
	buffer_text(&whole);
	return (char *)TAKE(whole.items);
}

bool v8_describe_script(const struct v8_scripts *scripts, const struct v8_script *script,
			struct script **described_out)
{
	const struct v8_heap *heap = scripts->heap;
	*described_out = NULL;
	if (text_after(script->path, "node:"))
		return true;
	uint64_t url_string = v8_field(heap, script->object, heap->layout.script_map_url);
	AUTO_FREE char *url = read_map_url(heap, url_string);
	if (!url || (!*url && !*script->path))
		return url;

	uint32_t comment = *url ? (uint32_t)strlen(url) + COMMENT_SIZE : 0;
	uint32_t code_end = script->length - MIN(script->length, comment);
	SCOPED(script) described = script_create(xstrdup(script->path), TAKE(url));
	described->line_offset = script->line_offset;
	described->line_count = (uint32_t)script->line_starts.count;
	described->files = process_files_hold(scripts->files);
	if (!add_probes(heap, script, code_end, described))
		return false;
	if (!script_has_inline_map(described) &&
	    !v8_visit_string(heap, script->source, code_end, add_to_checksum, &described->checksum))
		return false;
	char *cached = script->is_transpiled && !*described->map_url
			       ? deno_cached_map(scripts->deno_cache, described)
			       : NULL;
	if (cached) {
		free(described->map_url);
		described->map_url = cached;
	}
	script_seal(described);
	*described_out = TAKE(described);
	return true;
}

/* Where @p word is, if it spells the @p size bytes of UTF-8 at @p part. */
static struct script_place place_if_spelled(const struct v8_script *script, const struct text_window *window,
					    struct js_word word, const char *part, size_t size)
{
	AUTO_BUFFER narrow = { 0 };
	for (size_t i = 0; i < size; i++) {
		uint8_t byte = (uint8_t)part[i];
		for (int units = byte >= 0xf0 ? 2 : (byte & 0xc0) != 0x80; units; units--)
			buffer_u8(&narrow, MIN(byte, NOT_ASCII));
	}
	bool is_spelled = size && js_word_is((const char *)window->text.items, word, buffer_text(&narrow));
	return is_spelled ? place_at(script, window->from + (uint32_t)word.at) : SCRIPT_NOWHERE;
}

struct script_function *v8_describe_function(const struct v8_heap *heap, const struct v8_script *script,
					     const char *name, uint32_t start)
{
	AUTO_WINDOW window = { 0 };
	if (start > script->length || !read_around(heap, script, start, HEAD_REACH, HEAD_REACH, &window))
		return NULL;
	struct js_head head = js_head_before(buffer_text(&window.text), start - window.from);
	struct script_function found = { script->described, place_at(script, window.from + (uint32_t)head.at),
					 .probe = probe_around(script, &window, start) };

	const char *last = javascript_own_name(name);
	found.owner =
		place_if_spelled(script, &window, head.owner, name, last > name ? strcspn(name, ".") : 0);

	// V8 names a constructor after its class.
	if (js_word_is(buffer_text(&window.text), head.name, "constructor")) {
		if (!read_around(heap, script, start, CLASS_REACH, 0, &window))
			return NULL;
		head.name = js_class_around(buffer_text(&window.text), start - window.from);
	} else if (*name && last == name && !head.name.size) {
		// And a nameless function after a variable that it is only a part of.
		if (!read_around(heap, script, start, VARIABLE_REACH, 0, &window))
			return NULL;
		head.name = js_variable_around(buffer_text(&window.text), start - window.from);
	}
	found.name = place_if_spelled(script, &window, head.name, last, strlen(last));
	return script_function_copy(&found);
}
