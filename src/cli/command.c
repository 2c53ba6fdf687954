#include "cli/command.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

struct error *command_next_option(int argc, char **argv, const char *short_options,
				  const struct option *long_options, int *option_out)
{
	// A colon, after any "+", silences getopt, and has it tell a missing value from an unknown option.
	bool ordered = short_options[0] == '+';
	AUTO_FREE char *spec = xasprintf("%s:%s", ordered ? "+" : "", short_options + ordered);

	int option = getopt_long(argc, argv, spec, long_options, NULL);
	if (option == ':')
		return error_new(ERROR_USAGE, "%s needs a value", argv[optind - 1]);
	if (option == '?' && optopt > 0 && optopt < 128 && !text_after(argv[optind - 1], "--"))
		return error_new(ERROR_USAGE, "unknown option -%c", optopt);
	if (option == '?')
		return error_new(ERROR_USAGE, "unknown option %s", argv[optind - 1]);
	*option_out = option;
	return NULL;
}

struct error *command_parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
				   uint64_t *value_out)
{
	uint64_t value;
	if (!text_to_u64(text, &value) || value < least || value > most)
		return error_new(ERROR_USAGE, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
				 option, least, most, text);
	*value_out = value;
	return NULL;
}

struct error *command_parse_duration(const char *option, const char *text, uint64_t *ns_out)
{
	if (!text_to_duration(text, ns_out))
		return error_new(ERROR_USAGE, "%s takes a time such as 30, 1.5s or 250ms, not '%s'", option,
				 text);
	return NULL;
}

void command_say(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);

	AUTO_FREE char *printable = text_printable(text);
	fprintf(stderr, "jitsight: %s\n", printable);
}
