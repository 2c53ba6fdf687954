#include "view/explain.h"
#include "cli/display.h"

static struct error *run_explain(int argc, char **argv, UNUSED int *exit_status_out)
{
	AUTO_FILTER filter = { .all_events = true, .lasting_markers = true };
	struct display display = { 0 };
	for (int option = 0; option != -1;)
		TRY(display_next_option(argc, argv, "", (const struct option[]){ { 0 } }, &filter, &display,
					&option));
	const char *path;
	TRY(input_operand(argc, argv, &filter, &path));

	SCOPED(profile) profile = NULL;
	TRY(input_load(path, &filter, &profile));
	SCOPED(findings) findings = findings_create(profile);
	if (display.as_json) {
		struct json json = display_begin_json();
		explain_report_json(profile, findings, &json);
		return display_end_json(&json);
	}
	AUTO_PAGE page = { 0 };
	explain_report(profile, findings, &page);
	return display_page(&display, &page);
}

const struct command explain_command = {
	.name = "explain",
	.summary = "Say why it is slow, and what to try",
	.help = "Usage: jitsight explain [OPTIONS] [FILTERS] [FILE]\n\n"
		"Lists what slows the program, the largest cause first: deoptimizations, code that is not\n"
		"inlined or compiled, calls with many targets, a full code cache, collections, allocation "
		"and\n"
		"locks. `jitsight record -e all` gives it most to go by.\n" INPUT_FILE_HELP "\n"
		"Options:\n" DISPLAY_HELP "\n" INPUT_FILTER_HELP,
	.run = run_explain,
};
