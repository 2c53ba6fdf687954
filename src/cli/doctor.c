#include "record/doctor.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/process_operand.h"

enum { OPTION_JSON = FIRST_LONG_OPTION };

static const struct option long_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "pid", required_argument, NULL, 'p' },
	{ 0 },
};

static const char *const status_names[] = {
	[CHECK_OK] = "ok",
	[CHECK_WARNING] = "warning",
	[CHECK_FAILED] = "failed",
	[CHECK_SKIPPED] = "skipped",
};

/* A finding may quote a path that the target chose. */
static void print_line(const char *status, const char *name, const char *label, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	printf("%-8s %-14s %s%s\n", status, name, label, printable);
}

static void print_text(const struct doctor *doctor)
{
	vec_for_each(check, &doctor->checks) {
		print_line(status_names[check->status], check->name, "", check->finding);
		if (check->fix)
			print_line("", "", "fix: ", check->fix);
	}
}

static void json_check(struct json *json, const struct check *check)
{
	json_begin_object(json, NULL);
	json_string(json, "name", check->name);
	json_string(json, "status", status_names[check->status]);
	json_string(json, "finding", check->finding);
	json_string_or_null(json, "fix", check->fix);
	json_end_object(json);
}

static void print_json(const struct doctor *doctor)
{
	struct json json = { .out = stdout };
	json_begin_object(&json, NULL);
	json_string_or_null(&json, "sampler", doctor->sampler);
	if (doctor->pid) {
		json_int(&json, "pid", doctor->pid);
		JSON_ARRAY(&json, "runtimes", name, &doctor->runtimes, json_string(&json, NULL, *name));
	}
	JSON_ARRAY(&json, "checks", check, &doctor->checks, json_check(&json, check));
	json_end_object(&json);
	putchar('\n');
}

static struct error *run_doctor(int argc, char **argv, int *exit_status_out)
{
	bool as_json = false;
	struct process_operand process = { 0 };
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "p:", long_options, &option));
		process_operand_take(&process, option, argc, argv);
		as_json |= option == OPTION_JSON;
	}
	pid_t pid = 0;
	if (process.count)
		TRY(process_operand_need(&process, &pid));

	CLEANUP(doctor_deinit) struct doctor doctor = { 0 };
	TRY(doctor_run(&doctor, pid));
	(as_json ? print_json : print_text)(&doctor);
	*exit_status_out = doctor.sampler ? EXIT_SUCCESS : EXIT_FAILURE;
	return output_flush(stdout, "the output");
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Show what works on this machine, and how to enable the rest",
	.help = "Usage: jitsight doctor [--json] [PID]\n\n"
		"Tries perf events, locked memory, BPF and ptrace as this user, and gives the fix for each\n"
		"that falls short. With a PID, it also tries that process and its runtime. It takes no\n"
		"sample, and changes neither a setting nor the process. The exit status is 1 if a\n"
		"recording would fail.\n\n" PROCESS_OPTION_HELP "      --json               for scripts\n",
	.run = run_doctor,
};
