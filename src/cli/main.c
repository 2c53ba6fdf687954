#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "config.h"

enum { EXIT_USAGE = 2 };

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
	NULL,
};

static void print_overview(FILE *out)
{
	fputs("jitsight: a sampling profiler for programs that generate code while they run\n\n"
	      "Usage: jitsight COMMAND [OPTIONS]\n\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	fputs("\nStart with `jitsight ps` and `jitsight record -o profile.html -p PID`. Each command has "
	      "--help.\n",
	      out);
}

static bool is_help(const char *argument)
{
	return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool asks_for_help(char **arguments)
{
	for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
		if (is_help(*arguments))
			return true;
	}
	return false;
}

static int run(const struct command *command, int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	SCOPED(error) err = command->run(argc, argv, &status);
	if (!err && fflush(stdout) != 0)
		err = error_from_errno(errno, "cannot write the output");

	if (!err || err->kind == ERROR_CLOSED_PIPE)
		return status;
	if (err->kind == ERROR_USAGE) {
		command_say("%s; see `jitsight %s --help`", err->message, command->name);
		return EXIT_USAGE;
	}
	command_say("%s", err->message);
	return EXIT_FAILURE;
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

/* Not by ignoring it, for a launched command must inherit it as we did. */
static void turn_into_error(int signal_number)
{
	if (signal(signal_number, do_nothing) == SIG_IGN)
		signal(signal_number, SIG_IGN);
}

int main(int argc, char **argv)
{
	turn_into_error(SIGPIPE);
	turn_into_error(SIGXFSZ);

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("jitsight " JITSIGHT_VERSION JITSIGHT_FEATURES);
		return EXIT_SUCCESS;
	}
	bool help = is_help(argv[1]) || strcmp(argv[1], "help") == 0;
	if (help && argc == 2) {
		print_overview(stdout);
		return EXIT_SUCCESS;
	}

	const char *name = argv[help ? 2 : 1];
	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp((*command)->name, name) != 0)
			continue;
		if (!help && !asks_for_help(argv + 2))
			return run(*command, argc - 1, argv + 1);
		fputs((*command)->help, stdout);
		return EXIT_SUCCESS;
	}
	command_say("unknown command '%s'; see `jitsight --help`", name);
	return EXIT_USAGE;
}
