#include "runtime/vm/luajit/source.h"

#include <ctype.h>

#include "base/file.h"

#define KEYWORD "function"

enum { MAX_SOURCE_SIZE = 16 << 20 };

static bool is_name_part(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c == ':';
}

static const char *find_keyword(const char *line, const char *from)
{
	for (const char *at = from; (at = strstr(at, KEYWORD)); at++) {
		if ((at == line || !is_name_part(at[-1])) && !is_name_part(at[strlen(KEYWORD)]))
			return at;
	}
	return NULL;
}

static const char *back_over_spaces(const char *line, const char *at)
{
	while (at > line && isspace((unsigned char)at[-1]))
		at--;
	return at;
}

/* "function NAME(" or "NAME = function(". */
static char *name_in_line(const char *line)
{
	const char *keyword = find_keyword(line, line);
	if (!keyword || find_keyword(line, keyword + 1))
		return NULL;

	const char *start = keyword + strlen(KEYWORD), *end = start += strspn(start, " \t");
	while (is_name_part(*end))
		end++;
	const char *before = back_over_spaces(line, keyword);
	if (start == end && before > line && before[-1] == '=') {
		start = end = back_over_spaces(line, before - 1);
		while (start > line && is_name_part(start[-1]))
			start--;
	}
	return start < end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

char *lua_function_name(int fd, uint32_t line)
{
	AUTO_BUFFER source = { 0 };
	if (fd_read_all(fd, MAX_SOURCE_SIZE, &source) != 0)
		return NULL;
	char *rest = buffer_text(&source), *text = NULL;
	while (line-- && (text = strsep(&rest, "\n"))) {
	}
	if (!text)
		return NULL;
	char *comment = strstr(text, "--");
	if (comment)
		*comment = '\0';
	return name_in_line(text);
}
