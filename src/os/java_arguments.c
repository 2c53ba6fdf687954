#include "os/java_arguments.h"

#define SPACES " \t\f\r\n"
#define LINE_ENDS "\r\n"

/* Only within quotes. A backslash at the end of a line joins the next to it. */
static const char *read_escape(const char *at, struct buffer *arguments)
{
	static const char letters[] = "nrtf", meanings[] = "\n\r\t\f";

	if (strchr(LINE_ENDS, *at))
		return at + strspn(at, SPACES);
	const char *letter = strchr(letters, *at);
	buffer_u8(arguments, (uint8_t)(letter ? meanings[letter - letters] : *at));
	return at + 1;
}

static const char *read_argument(const char *at, struct buffer *arguments)
{
	for (char quote = 0; !strchr(quote ? LINE_ENDS : SPACES "#", *at);) {
		char c = *at++;
		if (quote && c == '\\')
			at = read_escape(at, arguments);
		else if (quote ? c == quote : c == '"' || c == '\'')
			quote ^= c;
		else
			buffer_u8(arguments, (uint8_t)c);
	}
	buffer_u8(arguments, 0);
	return at;
}

void java_arguments_parse(const char *text, struct buffer *arguments)
{
	while (*(text += strspn(text, SPACES)))
		text = *text == '#' ? text + strcspn(text, LINE_ENDS) : read_argument(text, arguments);
}
