#include "view/info.h"
#include "cli/input.h"
#include "cli/output.h"

enum { OPTION_JSON = FIRST_LONG_OPTION };

static const struct option long_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ 0 },
};

static struct error *run_info(int argc, char **argv, int *exit_status_out)
{
	(void)exit_status_out;
	AUTO_FILTER filter = { .all_events = true, .only_sums = true };
	bool as_json = false;
	for (int option = 0; option != -1;) {
		TRY(input_next_option(argc, argv, "", long_options, &filter, &option));
		as_json |= option == OPTION_JSON;
	}
	const char *path;
	TRY(input_operand(argc, argv, &filter, &path));

	SCOPED(profile) profile = NULL;
	TRY(input_load(path, &filter, &profile));
	(as_json ? info_write_json : info_print)(profile, stdout);
	return output_flush(stdout, "the output");
}

const struct command info_command = {
	.name = "info",
	.summary = "Show what a recording holds, and how healthy it is",
	.help = "Usage: jitsight info [--json] [FILTERS] [FILE]\n\n"
		"Shows what was recorded, which samples have flaws, and what to do about "
		"them.\n" INPUT_FILE_HELP "\n"
		"      --json             for scripts\n\n" INPUT_FILTER_HELP,
	.run = run_info,
};
