#include "profile/title.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "os/command_line.h"

/* Pictures and pages cut a title to their width, so what is run must come early. */
enum { MAX_TITLE_SIZE = 200, LAST_MAIN_COLUMN = 80 };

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

char *title_of_command(const char *command)
{
	size_t program_size = strcspn(command, " ");
	size_t main_at = find_main(command);
	struct buffer title = { 0 };
	if (main_at > LAST_MAIN_COLUMN && program_size < LAST_MAIN_COLUMN) {
		buffer_printf(&title, "%.*s ... ", (int)program_size, command);
		command += main_at;
	}
	buffer_put_cut(&title, command, strlen(command), MAX_TITLE_SIZE - title.count);
	return buffer_text(&title);
}
