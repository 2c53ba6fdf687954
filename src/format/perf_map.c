#include "format/perf_map.h"

#include <ctype.h>

#include "base/macros.h"

static bool skip_text(struct cursor *c, const char *text)
{
	size_t length = strlen(text);
	return c->left >= length && memcmp(c->next, text, length) == 0 && cursor_bytes(c, length);
}

static bool skip_blanks(struct cursor *line)
{
	size_t before = line->left;
	while (line->left && (*line->next == ' ' || *line->next == '\t'))
		cursor_u8(line);
	return line->left < before;
}

static bool read_hex_field(struct cursor *line, uint64_t *value_out)
{
	if (!skip_text(line, "0x"))
		skip_text(line, "0X");
	uint64_t value = 0;
	size_t digits = 0;
	for (; line->left && isxdigit(*line->next); digits++) {
		uint8_t digit = cursor_u8(line);
		if (value >> 60)
			return false;
		value = value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
	}
	*value_out = value;
	return digits && skip_blanks(line);
}

/* Gives the line without the blanks around it. */
static enum perf_map_status next_line(struct cursor *input, bool at_end, struct cursor *line_out)
{
	size_t limit = MIN(input->left, PERF_MAP_MAX_LINE);
	const uint8_t *newline = limit ? memchr(input->next, '\n', limit) : NULL;
	if (!newline && limit == PERF_MAP_MAX_LINE) {
		cursor_bytes(input, limit);
		return PERF_MAP_BAD_LINE;
	}
	if (!newline && (!at_end || !limit))
		return PERF_MAP_PARTIAL;

	struct cursor line = cursor_split(input, newline ? (size_t)(newline - input->next) + 1 : limit);
	while (line.left && isspace(line.next[line.left - 1]))
		line.left--;
	skip_text(&line, "\xef\xbb\xbf"); // A byte order mark, from an editor.
	skip_blanks(&line);
	*line_out = line;
	return PERF_MAP_OK;
}

enum perf_map_status perf_map_next(struct cursor *input, bool at_end, struct perf_map_entry *entry_out)
{
	struct cursor line = { 0 };
	while (!line.left) {
		enum perf_map_status status = next_line(input, at_end, &line);
		if (status != PERF_MAP_OK)
			return status;
	}

	struct perf_map_entry entry;
	if (!read_hex_field(&line, &entry.start) || !read_hex_field(&line, &entry.size) ||
	    entry.start + entry.size < entry.start)
		return PERF_MAP_BAD_LINE;
	entry.name = (const char *)line.next;
	entry.name_length = line.left;
	*entry_out = entry;
	return PERF_MAP_OK;
}
