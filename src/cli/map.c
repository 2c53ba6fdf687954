#include "cli/input.h"
#include "cli/output.h"
#include "cli/process_operand.h"
#include "perf_tools/map/snapshot.h"

enum { OPTION_UNFOLD = FIRST_LONG_OPTION, OPTION_JITDUMP };

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "pid", required_argument, NULL, 'p' },
	{ "unfold", no_argument, NULL, OPTION_UNFOLD },
	{ "jitdump", no_argument, NULL, OPTION_JITDUMP },
	{ 0 },
};

struct map_request {
	pid_t pid;
	const char *output_path;
	enum snapshot_form form;
};

static struct error *parse_request(int argc, char **argv, struct map_request *request)
{
	bool unfold = false, jitdump = false;
	struct process_operand process = { 0 };
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "o:p:", long_options, &option));
		process_operand_take(&process, option, argc, argv);
		unfold |= option == OPTION_UNFOLD;
		jitdump |= option == OPTION_JITDUMP;
		if (option == 'o')
			request->output_path = optarg;
	}
	if (unfold && jitdump)
		return error_new(ERROR_USAGE,
				 "--unfold is for maps; a jitdump has the lines of inlined code");
	request->form = jitdump ? SNAPSHOT_JITDUMP : unfold ? SNAPSHOT_UNFOLDED_MAP : SNAPSHOT_MAP;
	return process_operand_need(&process, &request->pid);
}

static struct error *write_to(const char *path, const struct buffer *contents)
{
	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, path, 0600));
	fwrite(contents->items, 1, contents->count, output.file);
	return output_commit(&output);
}

static struct error *run_map(int argc, char **argv, UNUSED int *exit_status_out)
{
	struct map_request request = { 0 };
	TRY(parse_request(argc, argv, &request));

	CLEANUP(snapshot_deinit) struct snapshot snapshot = { 0 };
	TRY(snapshot_take(&snapshot, request.pid));
	AUTO_BUFFER contents = { 0 };
	snapshot_encode(&snapshot, request.form, &contents);
	if (request.output_path)
		return write_to(request.output_path, &contents);

	AUTO_FREE char *path = NULL;
	TRY(snapshot_install(&snapshot, request.form, &contents, &path));
	command_say("wrote %zu functions to %s%s", snapshot.codes.count, path,
		    snapshot.process->own_pid == snapshot.process->pid ? "" : " in the target's container");
	return NULL;
}

const struct command map_command = {
	.name = "map",
	.summary = "Write a perf map for a running JVM or Node process",
	.help = "Usage: jitsight map [--unfold | --jitdump] [-o FILE] PID\n\n"
		"Writes the code that a process has now to /tmp/perf-PID.map, where perf and bpftrace\n"
		"look for it: in the target's own /tmp, and owned by its user. The target needs no\n"
		"flags, and is only read. Run it right after recording, since JITs reuse addresses.\n"
		"A JIT that uses libjitsight in dormant mode is woken for a moment to list its "
		"code.\n\n" PROCESS_OPTION_HELP
		"      --unfold             name inlined code too, as outer->inner\n"
		"      --jitdump            write /tmp/jit-PID.dump instead, with code bytes and lines\n"
		"  -o, --output FILE        write there instead; - is standard output\n",
	.run = run_map,
};
