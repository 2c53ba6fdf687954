/* A command is a file here and a row of the table in main.c. */
#pragma once

#include <getopt.h>
#include <stdint.h>

#include "base/error.h"

struct command {
	const char *name;
	const char *summary; // One line for the list of commands.
	const char *help; // From "Usage:" on. main.c prints it for -h and --help.

	/** @p argv begins with the command's name. The exit status is 0 unless it sets another. */
	struct error *(*run)(int argc, char **argv, int *exit_status_out);
};

/**
 * getopt_long, with a wrong option as an error. @p option_out is -1 after the last option.
 * Begin @p short_options with "+" to stop at the first operand.
 */
struct error *command_next_option(int argc, char **argv, const char *short_options,
				  const struct option *long_options, int *option_out);

/* Parse the value of @p option, such as "-F", into a usage error or a result. */
struct error *command_parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
				   uint64_t *value_out);
struct error *command_parse_duration(const char *option, const char *text, uint64_t *ns_out);

/** Prints "jitsight: ..." as one line on standard error, with anything unprintable spelled out. */
void command_say(const char *format, ...) PRINTF(1, 2);
