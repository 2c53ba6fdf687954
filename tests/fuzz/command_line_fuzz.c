/* Any bytes as a file of Java's arguments, and what that holds as a command line. */
#include <assert.h>

#include "fuzz.h"
#include "os/command_line.h"
#include "os/java_arguments.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	AUTO_BUFFER arguments = { 0 };
	java_arguments_parse(text, &arguments);
	AUTO_VEC(char *) argv = { 0 };
	for (size_t at = 0; at < arguments.count; at += strlen(*vec_last(&argv)) + 1)
		vec_push(&argv, (char *)arguments.items + at);
	if (!argv.count)
		return 0;
	struct main_argument found = command_line_find_main(argv.items, argv.count);
	assert(found.index < argv.count);
	assert(strstr(argv.items[found.index], main_argument_short_name(&found)));
	return 0;
}
