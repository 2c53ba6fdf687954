#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/continuous_options.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "cli/signals.h"
#include "cli/summary.h"

#define CLEAR_LINE "\r\033[K"

#define GRACE_NS (2 * NS_PER_S)

/* The cursor goes back to the start, so that whatever the command prints simply covers the line. */
static void show_progress(const struct recorder_progress *progress)
{
	fprintf(stderr, CLEAR_LINE "jitsight: recording, %.1f s, %" PRIu64 " samples",
		(double)progress->elapsed_ns / NS_PER_S, progress->totals.samples);
	if (progress->totals.lost)
		fprintf(stderr, ", %" PRIu64 " lost", progress->totals.lost);
	fputs("; Ctrl-C stops\r", stderr);
}

static PRINTF(1, 2) void say_over_progress(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	if (isatty(STDERR_FILENO))
		fputs(CLEAR_LINE, stderr);
	command_say("%s", text);
}

static void show_next_step(const struct destination *to)
{
	if (to->exporter) {
		command_say("wrote %s%s", to->path,
			    strcmp(to->exporter->name, "html") == 0 ? "; open it in a browser" : "");
	} else if (to->recording_path) {
		AUTO_FREE char *operand = input_as_operand(to->path);
		command_say(
			"wrote %s; next: `jitsight report%s`, or `jitsight export -f html -o profile.html%s`",
			to->path, operand, operand);
	}
}

static struct error *run_recorder(struct recorder *recorder, int *exit_status_out)
{
	signals_forward(recorder);

	bool on_terminal = isatty(STDERR_FILENO);
	struct recorder_result result;
	struct error *err = recorder_run(recorder, on_terminal ? show_progress : NULL, &result);
	signals_forward(NULL);
	if (on_terminal)
		fputs(CLEAR_LINE, stderr);
	if (result.left_running)
		command_say("the command is still running, as process %d", result.left_running);
	*exit_status_out = result.exit_status;
	return err;
}

static struct error *record_once(struct recorder_options *options, const char *path, int *exit_status_out)
{
	if (strcmp(path, "-") == 0)
		options->command_stdout_fd = STDERR_FILENO;

	CLEANUP(destination_deinit) struct destination to = { 0 };
	SCOPED(recorder) recorder = NULL;
	TRY(destination_open(path, &to));
	TRY(signals_start_recorder(options, &to.output, &recorder));
	TRY(destination_commit(&to));
	if (to.exporter) // If we are killed, there is no later chance to say so.
		command_say("recording to %s, which becomes %s at the end", to.recording_path, to.path);
	TRY(destination_explain(&to, run_recorder(recorder, exit_status_out)));
	recorder_destroy(TAKE(recorder));

	SCOPED(profile) profile = NULL;
	TRY(destination_explain(&to, destination_finish(&to, &profile)));
	if (profile)
		summary_show(profile, to.exporter ? NULL : to.recording_path);
	input_say_warm_up(to.warm_up_samples, !to.exporter);
	show_next_step(&to);
	return NULL;
}

static void show_totals(struct converter_totals samples, struct rotation_totals files,
			const struct rotation_options *rotation)
{
	command_say("%" PRIu64 " samples, %" PRIu64 " lost; wrote %" PRIu64
		    " recordings to %s, and deleted %" PRIu64 " old ones",
		    samples.samples, samples.lost, files.written, rotation->folder, files.deleted);
	if (rotation->spools)
		command_say("push: %" PRIu64 " sent, %" PRIu64 " dropped, %" PRIu64 " left for the next run",
			    files.sent, files.dropped, files.waiting);
}

static struct error *record_continuously(struct recorder_options *options,
					 const struct continuous_options *continuous, int *exit_status_out)
{
	options->period_ns = continuous->period_ns;
	options->grace_ns = GRACE_NS + options->runtimes.late_window_ns;

	SCOPED(rotation) rotation = NULL;
	SCOPED(pusher) pusher = NULL;
	SCOPED(recorder) recorder = NULL;
	if (continuous->push.url)
		TRY(pusher_create(&continuous->push, &pusher));
	TRY(rotation_open(&continuous->rotation, &rotation));
	TRY(signals_start_recorder(options, rotation_output(rotation), &recorder));
	if (pusher)
		TRY(pusher_start(pusher, rotation));
	TRY(run_recorder(recorder, exit_status_out));

	struct converter_totals totals = recorder_totals(recorder);
	recorder_destroy(TAKE(recorder));
	if (pusher)
		pusher_destroy(TAKE(pusher));
	show_totals(totals, rotation_totals(rotation), &continuous->rotation);
	return NULL;
}

static struct error *run(int argc, char **argv, int *exit_status_out)
{
	CLEANUP(recorder_options_deinit) struct recorder_options options = { .say = say_over_progress };
	CLEANUP(continuous_options_deinit) struct continuous_options continuous = { 0 };
	const char *path = NULL;
	for (int option = 0; option != -1;) {
		TRY(record_next_option(argc, argv, "o:", continuous_long_options, &options, &option));
		TRY(continuous_take_option(&continuous, option));
		if (option == 'o')
			path = optarg;
	}
	TRY(continuous_settle_options(&continuous, path));
	return continuous.period_ns ? record_continuously(&options, &continuous, exit_status_out)
				    : record_once(&options, path ?: INPUT_DEFAULT_PATH, exit_status_out);
}

const struct command record_command = {
	.name = "record",
	.summary = "Sample a command or a running process",
	.help = "Usage: jitsight record [OPTIONS] TARGET\n\n"
		"Records until the target exits, the time is up, or Ctrl-C. A launched command gets the\n"
		"signals that jitsight gets and is waited for, and its exit status is passed "
		"on.\n\n" RECORD_TARGET_HELP "\nOptions:\n"
		"  -o, --output FILE        where to write (" INPUT_DEFAULT_PATH
		"); an earlier FILE is kept as FILE.old.\n"
		"                           x.html or x.svg gives the flame graph instead. - streams, and\n"
		"                           sends the command's output to standard "
		"error\n" RECORD_SAMPLING_HELP "\n" CONTINUOUS_HELP,
	.run = run,
};
