#include "cli/display.h"
#include "cli/process_operand.h"
#include "dump/thread_dump.h"
#include "record/descendants.h"

enum { MAX_LISTED_WORKERS = 16 };
enum { OPTION_FRAMES = FIRST_LONG_OPTION, OPTION_READ_ONLY, OPTION_JSON, OPTION_NO_PAGER };

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "frames", required_argument, NULL, OPTION_FRAMES },
	{ "source", required_argument, NULL, INPUT_SOURCE },
	{ "read-only", no_argument, NULL, OPTION_READ_ONLY },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "no-pager", no_argument, NULL, OPTION_NO_PAGER },
	{ 0 },
};

/* A server's name means its master, which seldom is what hangs. */
static void point_to_workers(pid_t pid)
{
	AUTO_FREE struct pid_list workers =
		descendants_list(&(struct pid_list){ &pid, 1 }, DESCENDANTS_ALIKE);
	AUTO_BUFFER text = { 0 };
	for (size_t i = 0; i < MIN(workers.count, MAX_LISTED_WORKERS); i++)
		buffer_printf(&text, " %d", workers.items[i]);
	if (workers.count)
		command_say("its workers are left out; dump each by its pid:%s%s", buffer_text(&text),
			    workers.count > MAX_LISTED_WORKERS ? " ..." : "");
}

static struct error *show(const struct thread_dump *dump, const struct display *display)
{
	vec_for_each(note, &dump->profile->notes) {
		if (note->warning)
			input_say_warning(note->text);
	}
	if (display->as_json) {
		struct json json = display_begin_json();
		thread_dump_write_json(dump, &json);
		return display_end_json(&json);
	}
	AUTO_PAGE page = { 0 };
	thread_dump_write_page(dump, &page);
	return display_page(display, &page);
}

static struct error *run_dump(int argc, char **argv, UNUSED int *exit_status_out)
{
	struct thread_dump_options options = { FRAMES_MANAGED };
	struct process_operand process = { 0 };
	struct display display = { 0 };
	CLEANUP(filter_deinit) struct filter filter = { 0 };
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "p:", long_options, &option));
		TRY(option == OPTION_FRAMES  ? frame_choice_parse(optarg, &options.frames)
		    : option == INPUT_SOURCE ? input_take_option(&filter, option)
					     : NULL);
		options.read_only |= option == OPTION_READ_ONLY;
		display.as_json |= option == OPTION_JSON;
		display.no_pager |= option == OPTION_NO_PAGER;
		process_operand_take(&process, option, argc, argv);
	}
	pid_t pid;
	TRY(process_operand_need(&process, &pid));

	SCOPED(source_files) sources = input_sources(&filter);
	options.mapper = source_files_mapper(sources);
	CLEANUP(thread_dump_deinit) struct thread_dump dump = { 0 };
	TRY(thread_dump_take(&dump, pid, &options));
	TRY(show(&dump, &display));
	point_to_workers(dump.process.pid);
	return NULL;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Show the stack of every thread now, and any deadlock",
	.help = "Usage: jitsight dump [OPTIONS] PID\n\n"
		"Shows each thread's name, state and stack, the lock that it waits for, and who holds that.\n"
		"The process may be hung, spinning or stopped. Threads that wait are only read, and each\n"
		"that runs stands still for a moment.\n\n" PROCESS_OPTION_HELP
		"      --frames WHICH       managed, application or all. By default a thread shows only the\n"
		"                           language's frames if it has any; all adds native and kernel "
		"frames\n"
		"      --read-only          do not ask .NET or libjitsight for the names of their code\n"
		"      --source PATH        a folder with source maps, or one .map; may be repeated\n"
		"      --json               for scripts\n"
		"      --no-pager           never use $JITSIGHT_PAGER, $PAGER or less\n",
	.run = run_dump,
};
