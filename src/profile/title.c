#include "profile/title.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "os/command_line.h"

enum { MAX_TITLE_SIZE = 200 };

/* A recording has the arguments joined by spaces. @return The offset of the main one, with its option if any.
 */
static size_t find_main(const char *command)
{
	AUTO_FREE char *copy = xstrdup(command);
	AUTO_VEC(char *) words = { 0 };
	char *rest = copy;
	do
		vec_push(&words, strsep(&rest, " "));
	while (rest);
	size_t index = command_line_find_main(words.items, words.count).index;
	if (index > 1 &&
	    (strcmp(words.items[index - 1], "-jar") == 0 || strcmp(words.items[index - 1], "-m") == 0))
		index--;
	return (size_t)(words.items[index] - copy);
}

static void put_cut(struct buffer *title, const char *text, size_t most)
{
	size_t size = strnlen(text, most);
	while ((text[size] & 0xc0) == 0x80)
		size--;
	buffer_printf(title, "%.*s%s", (int)size, text, text[size] ? "..." : "");
}

char *title_of_command(const char *command)
{
	size_t program_size = strcspn(command, " ");
	size_t main_at = strlen(command) > MAX_TITLE_SIZE ? find_main(command) : 0;
	struct buffer title = { 0 };
	if (main_at > program_size + 1 && program_size < MAX_TITLE_SIZE / 2) {
		buffer_printf(&title, "%.*s ... ", (int)program_size, command);
		command += main_at;
	}
	put_cut(&title, command, MAX_TITLE_SIZE - title.count);
	return buffer_text(&title);
}
