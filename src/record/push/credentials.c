#include "record/push/credentials.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/rooted.h"
#include "format/base64.h"

#define HEADER_NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum { MAX_SIZE = 64 << 10 };

static char *trim(char *line)
{
	size_t length = strlen(line);
	while (length && isspace((unsigned char)line[length - 1]))
		line[--length] = '\0';
	return line + strspn(line, " \t");
}

/* NULL if the line is none of the three kinds. */
static char *header_of(const char *line)
{
	for (const char *at = line; *at; at++) {
		if (iscntrl((unsigned char)*at))
			return NULL;
	}
	size_t name_length = strspn(line, HEADER_NAME_LETTERS);
	if (name_length && strncmp(line + name_length, ": ", 2) == 0)
		return xstrdup(line);
	if (!strchr(line, ':'))
		return strchr(line, ' ') ? NULL : xasprintf("Authorization: Bearer %s", line);

	AUTO_FREE char *encoded = base64_encode(line, strlen(line));
	return xasprintf("Authorization: Basic %s", encoded);
}

struct error *credentials_parse(const char *text, const char *source, struct http_headers *headers)
{
	AUTO_FREE char *copy = xstrdup(text);
	unsigned number = 1;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n")); number++) {
		line = trim(line);
		if (!*line || *line == '#')
			continue;
		char *header = header_of(line);
		if (!header)
			return error_new(
				ERROR_BAD_INPUT,
				"line %u of %s is no credential; give a token, USER:PASSWORD, or NAME: VALUE",
				number, source);
		vec_push(headers, header);
	}
	return NULL;
}

struct error *credentials_read(const char *path, struct http_headers *headers)
{
	AUTO_BUFFER text = { 0 };
	AUTO_FD fd = rooted_open(-1, path);
	if (fd == -EINVAL)
		return error_new(ERROR_BAD_INPUT, "%s is read for each request, so it must be a regular file",
				 path);
	int status = fd < 0 ? fd : fd_read_all(fd, MAX_SIZE, &text);
	if (status < 0)
		return error_from_errno(-status, "cannot read the credentials in %s", path);
	return credentials_parse(buffer_text(&text), path, headers);
}
