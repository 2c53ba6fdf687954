#include <unistd.h>

#include "base/buffer.h"
#include "cli/input.h"
#include "cli/output.h"
#include "export/exporter.h"

enum { OPTION_THREADS = FIRST_LONG_OPTION, OPTION_PROCESSES, OPTION_NO_CODE };

static const struct option long_options[] = {
	{ "format", required_argument, NULL, 'f' },
	{ "output", required_argument, NULL, 'o' },
	{ "threads", no_argument, NULL, OPTION_THREADS },
	{ "processes", no_argument, NULL, OPTION_PROCESSES },
	{ "no-code", no_argument, NULL, OPTION_NO_CODE },
	{ 0 },
};

static struct error *choose_exporter(const char *format, const char *path,
				     const struct exporter **exporter_out)
{
	*exporter_out = format ? exporter_by_name(format) : path ? exporter_by_suffix(path) : NULL;
	if (*exporter_out)
		return NULL;

	AUTO_BUFFER names = { 0 };
	for (const struct exporter *const *exporter = exporters; *exporter; exporter++)
		buffer_printf(&names, "%s%s", names.count ? ", " : "", (*exporter)->name);
	if (format)
		return error_new(ERROR_USAGE, "-f takes one of %s, not '%s'", buffer_text(&names), format);
	return error_new(ERROR_USAGE, "choose a format with -f: %s", buffer_text(&names));
}

static void say_note(const char *text)
{
	command_say("note: %s", text);
}

static struct error *run_export(int argc, char **argv, int *exit_status_out)
{
	(void)exit_status_out;
	AUTO_FILTER filter = { 0 };
	struct export_options options = { .on_note = say_note };
	const char *format = NULL, *output_path = NULL, *path;
	for (int option = 0; option != -1;) {
		TRY(input_next_option(argc, argv, "f:o:", long_options, &filter, &option));
		if (option == 'f')
			format = optarg;
		else if (option == 'o')
			output_path = optarg;
		else if (option == OPTION_THREADS)
			options.owners.threads = true;
		else if (option == OPTION_PROCESSES)
			options.owners.processes = true;
		else if (option == OPTION_NO_CODE)
			options.no_code = true;
	}
	options.source_folders = filter.source_roots.items;
	options.source_folder_count = filter.source_roots.count;
	const struct exporter *exporter;
	TRY(choose_exporter(format, output_path, &exporter));
	TRY(input_operand(argc, argv, &filter, &path));
	TRY(output_spare_input(output_path, path));

	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a new error for possibly NULL.
	filter.all_events = exporter->all_events;
	SCOPED(profile) profile = NULL;
	TRY(input_load(path, &filter, &profile));
	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, output_path, 0666));
	if (exporter->binary && isatty(fileno(output.file)))
		return error_new(ERROR_USAGE, "%s is a binary format, so name a file with -o",
				 exporter->name);
	TRY(exporter->write(profile, &options, output.file));
	return output_commit(&output);
}

const struct command export_command = {
	.name = "export",
	.summary = "Convert a recording to a flame graph, or for another tool",
	.help = "Usage: jitsight export -f FORMAT [-o OUT] [FILTERS] [FILE]\n\n"
		"Converts a recording. " INPUT_FILE_HELP "\n"
		"  -f, --format FORMAT    see below; by default, the one with the suffix of OUT\n"
		"  -o, --output OUT       the default is standard output\n"
		"      --threads          begin each stack with [thread NAME], in collapsed and svg\n"
		"      --processes        likewise, with [container NAME] and [process NAME]\n"
		"      --no-code          leave source text and instructions out of html\n\n"
		"Formats:\n"
		"  collapsed   .collapsed        a line for each stack, for flamegraph.pl and scripts\n"
		"  html        .html             the viewer: flame graph, timeline, source and instructions\n"
		"  svg         .svg              a flame graph as a picture\n"
		"  pprof       .pb.gz            for pprof, Pyroscope and Parca\n"
		"  firefox     .firefox.json     for the Firefox Profiler\n"
		"  speedscope  .speedscope.json  for speedscope\n"
		"  otlp        .otlp             OpenTelemetry profiles (experimental)\n"
		"  jfr         .jfr              for JDK Mission Control, IntelliJ and the jfr tool\n"
		"\n" INPUT_FILTER_HELP,
	.run = run_export,
};
