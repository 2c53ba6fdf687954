#include "perf_tools/inject/inject.h"

#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "source/perf_data/build_cache.h"

enum { OPTION_JIT_DIR = FIRST_LONG_OPTION, OPTION_ELF_DIR, OPTION_BUILDID_DIR, OPTION_LATE_WINDOW };

static const struct option long_options[] = {
	{ "input", required_argument, NULL, 'i' },
	{ "output", required_argument, NULL, 'o' },
	{ "jit", no_argument, NULL, 'j' },
	{ "force", no_argument, NULL, 'f' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "no-buildid-cache", no_argument, NULL, 'N' },
	{ "jit-dir", required_argument, NULL, OPTION_JIT_DIR },
	{ "elf-dir", required_argument, NULL, OPTION_ELF_DIR },
	{ "buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR },
	{ "late-window", required_argument, NULL, OPTION_LATE_WINDOW },
	{ 0 },
};

struct inject_request {
	const char *input_path, *output_path;
	struct inject_options options;
};

static void say_elf_file(const struct packed_elf *elf)
{
	command_say("wrote %s, with %zu functions", elf->path, elf->function_count);
}

static bool is_pipe(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static struct error *parse_request(int argc, char **argv, struct inject_request *request)
{
	struct inject_options *options = &request->options;
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "i:o:jfvN", long_options, &option));
		if (option == 'i')
			request->input_path = optarg;
		else if (option == 'o')
			request->output_path = optarg;
		else if (option == 'v')
			options->on_elf_file = say_elf_file;
		else if (option == 'N')
			options->cache_files = false;
		else if (option == OPTION_JIT_DIR)
			TRY(input_parse_jit_dir(optarg, &options->input.runtimes.jit_dir));
		else if (option == OPTION_ELF_DIR)
			options->elf_folder = optarg;
		else if (option == OPTION_BUILDID_DIR)
			options->input.build_cache = optarg;
		else if (option == OPTION_LATE_WINDOW)
			TRY(command_parse_duration("--late-window", optarg,
						   &options->input.runtimes.late_window_ns));
	}
	if (optind < argc)
		return error_new(ERROR_USAGE, "unexpected '%s': name the input with -i", argv[optind]);
	if (strcmp(request->output_path, "-") == 0 && isatty(STDOUT_FILENO))
		return error_new(ERROR_USAGE, "name the output with -o, or pipe it to perf");
	return output_spare_input(request->output_path, request->input_path);
}

static void say_totals(const struct inject_totals *totals, const struct output *output)
{
	AUTO_FREE char *unwound = totals->unwound_samples
					  ? xasprintf(", %" PRIu64 " stacks unwound", totals->unwound_samples)
					  : NULL;
	command_say("wrote %s: %" PRIu64 " generated functions in %" PRIu64 " ELF file%s%s", output->name,
		    totals->functions, totals->files, totals->files == 1 ? "" : "s", unwound ?: "");
}

static struct error *run_inject(int argc, char **argv, UNUSED int *exit_status_out)
{
	AUTO_FREE char *default_cache = build_cache_default();
	struct inject_request request = {
		.input_path = is_pipe(STDIN_FILENO) ? "-" : "perf.data",
		.output_path = "-",
		.options = { .input = { .build_cache = default_cache, .on_warning = input_say_warning },
			     .cache_files = true },
	};
	struct inject_options *options = &request.options;
	TRY(parse_request(argc, argv, &request));

	AUTO_FD fd = -1;
	TRY(input_open_as(request.input_path, "a perf.data with -i", &fd));
	if (is_pipe(fd))
		signal(SIGINT,
		       SIG_IGN); // Ctrl-C is meant for perf record, whose last records are still to come.
	options->input.fd = fd;
	options->input.name = input_name(request.input_path);
	options->input.path = strcmp(request.input_path, "-") == 0 ? NULL : request.input_path;

	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, request.output_path, 0600));
	AUTO_FREE char *beside = xstrdup(output.path ?: ".");
	options->output_fd = fileno(output.file);
	options->output_name = output.name;
	options->piped = !output.path;
	options->elf_folder = options->elf_folder ?: dirname(beside);

	struct inject_totals totals;
	TRY(inject_run(options, &totals));
	TRY(output_commit(&output));
	if (!options->piped)
		say_totals(&totals, &output);
	return NULL;
}

const struct command inject_command = {
	.name = "inject",
	.summary = "Give a perf.data the names of generated code, as `perf inject --jit` does",
	.help = "Usage: jitsight inject [-i FILE] [-o FILE] [OPTIONS]\n\n"
		"Copies a recording of `perf record -k mono`, so that perf can name and annotate the\n"
		"code in its jitdumps and perf maps. That code goes into one ELF file for each process.\n"
		"Stacks of `--call-graph dwarf` are unwound on the way.\n\n"
		"  -i, --input FILE       - is standard input; the default is a pipe there, or perf.data\n"
		"  -o, --output FILE      - is standard output, and the default\n" INPUT_JIT_DIR_HELP
		"      --elf-dir DIR      put the ELF files there, and not beside the output\n"
		"      --buildid-dir DIR  perf's cache, if it is not ~/.debug\n"
		"  -N, --no-buildid-cache do not add the ELF files to that cache\n"
		"      --late-window TIME code may run for this long before it is announced\n"
		"  -v, --verbose          list the ELF files\n"
		"  -j, --jit, -f, --force accepted for perf's sake; they change nothing\n",
	.run = run_inject,
};
