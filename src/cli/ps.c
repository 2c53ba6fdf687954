#include "base/text.h"
#include "cli/display.h"
#include "cli/output.h"
#include "record/process_list.h"

enum { OPTION_JSON = FIRST_LONG_OPTION, MAX_SHOWN_COMMAND = 60, MAX_ALIGNED_WIDTH = 48 };

static const struct option long_options[] = {
	{ "all", no_argument, NULL, 'a' },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ 0 },
};

enum {
	COLUMN_PID,
	COLUMN_PARENT,
	COLUMN_UID,
	COLUMN_CONTAINER,
	COLUMN_RUNTIME,
	COLUMN_VERSION,
	COLUMN_NAME,
	COLUMN_COMMAND,
	COLUMN_COUNT
};

struct ps_row {
	char *cells[COLUMN_COUNT];
};

/* A title is its own name, and is not worth repeating. */
static struct ps_row row_of(const struct listed_process *listed)
{
	const struct process_name *name = &listed->name;
	AUTO_BUFFER command = { 0 };
	if (strcmp(name->command, name->name) != 0)
		buffer_put_cut(&command, name->command, strlen(name->command), MAX_SHOWN_COMMAND);
	return (struct ps_row){ { xasprintf("%d", listed->pid), xasprintf("%d", listed->parent),
				  xasprintf("%u", listed->uid), text_printable(listed->container ?: "-"),
				  xstrdup(listed->runtime.name),
				  text_printable(listed->runtime.version ?: "-"), text_printable(name->name),
				  text_printable(buffer_text(&command)) } };
}

/* @param widths A column whose width is 0 is left out. */
static void print_row(char *const *cells, const int *widths)
{
	AUTO_BUFFER line = { 0 };
	for (int i = 0; i < COLUMN_COUNT; i++) {
		if (widths[i])
			buffer_printf(&line, "%*s  ", i <= COLUMN_UID ? widths[i] : -widths[i], cells[i]);
	}
	while (*vec_last(&line) == ' ')
		line.count--;
	puts(buffer_text(&line));
}

static void print_text(const struct process_list *list)
{
	static char *const titles[] = { "PID",	   "PPID",    "UID",  "CONTAINER",
					"RUNTIME", "VERSION", "NAME", "COMMAND" };

	AUTO_VEC(struct ps_row) rows = { 0 };
	bool has_containers = false;
	vec_for_each(listed, &list->processes) {
		vec_push(&rows, row_of(listed));
		has_containers |= listed->container != NULL;
	}
	int widths[COLUMN_COUNT];
	for (int i = 0; i < COLUMN_COUNT; i++) {
		widths[i] = (int)strlen(titles[i]);
		vec_for_each(row, &rows)
			widths[i] = MAX(widths[i], (int)strnlen(row->cells[i], MAX_ALIGNED_WIDTH));
	}
	widths[COLUMN_CONTAINER] *= has_containers;

	print_row(titles, widths);
	vec_for_each(row, &rows) {
		print_row(row->cells, widths);
		for (int i = 0; i < COLUMN_COUNT; i++)
			free(row->cells[i]);
	}
}

static void json_process(struct json *json, const struct listed_process *listed)
{
	json_begin_object(json, NULL);
	listed_process_write_json(listed, json);
	json_end_object(json);
}

static struct error *run_ps(int argc, char **argv, UNUSED int *exit_status_out)
{
	bool as_json = false, with_native = false;
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "a", long_options, &option));
		as_json |= option == OPTION_JSON;
		with_native |= option == 'a';
	}
	if (optind < argc)
		return error_new(ERROR_USAGE, "unexpected operand '%s'", argv[optind]);

	CLEANUP(process_list_deinit) struct process_list list = { 0 };
	process_list_read(&list, with_native);
	if (list.denied)
		command_say("not permitted to look at %zu more process%s; %s", list.denied,
			    list.denied == 1 ? "" : "es", PRIVILEGE_REMEDY("CAP_SYS_PTRACE"));
	if (!as_json) {
		print_text(&list);
		return output_flush(stdout, "the output");
	}
	struct json json = display_begin_json();
	JSON_ARRAY(&json, "processes", listed, &list.processes, json_process(&json, listed));
	return display_end_json(&json);
}

const struct command ps_command = {
	.name = "ps",
	.summary = "List the processes that can be profiled",
	.help = "Usage: jitsight ps [--all] [--json]\n\n"
		"Lists the processes that run a known runtime or have generated code, with the main class,\n"
		"jar, script or module of each. That name can stand for the pid in other commands. It reads\n"
		"only /proc and the mapped files, and attaches to nothing.\n\n"
		"  -a, --all                native programs too\n"
		"      --json               for scripts\n",
	.run = run_ps,
};
