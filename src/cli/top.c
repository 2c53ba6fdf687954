/* The main thread records, the recorder's writer thread hands each period over, and a third thread draws. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "cli/input.h"
#include "cli/record_options.h"
#include "cli/screen.h"
#include "cli/signals.h"
#include "profile/window.h"

#define DEFAULT_INTERVAL_NS NS_PER_S
#define LEAST_INTERVAL_NS (100 * NS_PER_MS)
#define DEFAULT_WINDOW_NS (10 * NS_PER_S)

enum { KEY_WAIT_MS = 100, MAX_PERIOD_SIZE = 256 << 20 };
enum { OPTION_INTERVAL = FIRST_RECORD_COMMAND_OPTION, OPTION_WINDOW };

static const struct option long_options[] = {
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "window", required_argument, NULL, OPTION_WINDOW },
	{ "thread", required_argument, NULL, 't' },
	{ "focus", required_argument, NULL, INPUT_FOCUS },
	{ "ignore", required_argument, NULL, INPUT_IGNORE },
	{ "no-idle", no_argument, NULL, INPUT_NO_IDLE },
	{ "frames", required_argument, NULL, INPUT_FRAMES },
	{ "only", required_argument, NULL, INPUT_ONLY },
	{ "application", required_argument, NULL, INPUT_APPLICATION },
	{ "lines", no_argument, NULL, INPUT_LINES },
	{ "names", required_argument, NULL, INPUT_NAMES },
	{ "source", required_argument, NULL, INPUT_SOURCE },
	{ "with-warm-up", no_argument, NULL, INPUT_WITH_WARM_UP },
	{ "guess-inlining", no_argument, NULL, INPUT_GUESS_INLINING },
	{ 0 },
};

struct live_periods {
	struct recording_output output;
	int fd; // Holds the period that is being written.
	pthread_mutex_t lock;
	struct window window;
	atomic_bool has_news;
};

struct top {
	struct recorder_options options;
	struct filter filter;
	uint64_t window_ns;
	struct source_files *sources; // Only the thread that draws uses them.

	struct live_periods live;
	struct screen *screen;
	struct recorder *recorder;
	atomic_bool target_ended, must_close;
	struct error *display_error;
};

static void top_deinit(struct top *top)
{
	if (top->screen)
		screen_destroy(top->screen);
	recorder_options_deinit(&top->options);
	filter_deinit(&top->filter);
	fd_close(&top->live.fd);
	window_deinit(&top->live.window);
}

static struct error *begin_period(struct recording_output *output, struct output_file *file_out)
{
	struct live_periods *live = container_of(output, struct live_periods, output);
	fd_close(&live->fd);
	live->fd = memfd_create("jitsight-period", MFD_CLOEXEC);
	if (live->fd < 0)
		return error_from_errno(errno, "cannot hold the latest samples");
	*file_out = (struct output_file){ live->fd, -1, "the latest samples" };
	return NULL;
}

static struct error *end_period(struct recording_output *output)
{
	struct live_periods *live = container_of(output, struct live_periods, output);
	AUTO_BUFFER recording = { 0 };
	lseek(live->fd, 0, SEEK_SET);
	int status = fd_read_all(live->fd, MAX_PERIOD_SIZE, &recording);
	if (status < 0)
		return error_from_errno(-status, "cannot read the latest samples back");

	pthread_mutex_lock(&live->lock);
	window_add(&live->window, recording.items, recording.count);
	pthread_mutex_unlock(&live->lock);
	live->has_news = true;
	return NULL;
}

static struct error *show_news(struct top *top, struct browser *browser)
{
	struct profile *profile = NULL;
	pthread_mutex_lock(&top->live.lock);
	struct error *err = window_read(&top->live.window, &profile);
	pthread_mutex_unlock(&top->live.lock);
	if (err)
		return err;
	if (!top->filter.with_warm_up)
		filter_drop_warm_up(profile);
	filter_apply(&top->filter, profile);
	browser_show(browser, profile);
	return NULL;
}

static struct error *browse(struct top *top)
{
	SCOPED(browser) browser = browser_create(
		&(struct annotate_options){ top->sources, .min_percent = ANNOTATE_DEFAULT_MIN_PERCENT },
		&top->filter.frames);

	// Keys go before news, so that they work even if reading a window takes all of an interval.
	enum screen_event event = SCREEN_RESIZED;
	while (event != SCREEN_CLOSED && !top->must_close && !signals_ask_to_end()) {
		bool changed = event != SCREEN_IDLE;
		if (atomic_exchange(&top->target_ended, false)) {
			browser_set_status(browser, "the target has ended");
			changed = true;
		}
		if (event == SCREEN_IDLE && !browser_is_paused(browser) &&
		    atomic_exchange(&top->live.has_news, false)) {
			TRY(show_news(top, browser));
			changed = true;
		}
		if (changed)
			screen_draw(top->screen, browser);

		uint32_t key;
		event = screen_wait(KEY_WAIT_MS, &key);
		if (event == SCREEN_KEY && !browser_press(browser, key))
			break;
	}
	return NULL;
}

/* ncurses redraws in its handlers for these, so they may reach only the thread that draws. */
static void mask_terminal_signals(int how)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGWINCH);
	pthread_sigmask(how, &signals, NULL);
}

static void *run_display(void *argument)
{
	struct top *top = argument;
	mask_terminal_signals(SIG_UNBLOCK);
	top->display_error = browse(top);
	screen_destroy(TAKE(top->screen)); // A launched command may take long to end.
	recorder_stop(top->recorder, 0);
	return NULL;
}

/* A launched command must neither take our keys nor write over the screen. */
static struct error *start_recorder(struct top *top)
{
	AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_FD keys = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	AUTO_FD errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (nothing < 0 || keys < 0 || errors < 0)
		return error_from_errno(errno, "cannot set the terminal aside");

	dup2(nothing, STDIN_FILENO);
	if (isatty(errors))
		dup2(nothing, STDERR_FILENO);
	top->options.command_stdout_fd = STDERR_FILENO;
	struct error *err = signals_start_recorder(&top->options, &top->live.output, &top->recorder);
	dup2(keys, STDIN_FILENO);
	dup2(errors, STDERR_FILENO);
	return err;
}

static struct error *watch(struct top *top, struct recorder_result *result_out)
{
	TRY(screen_check());
	TRY(start_recorder(top));
	SCOPED(recorder) recorder = top->recorder;
	signal(SIGWINCH, SIG_DFL); // Or ncurses would not take it.
	TRY(screen_create(&top->screen));

	pthread_t display;
	TRY(thread_start("display", run_display, top, &display));
	signals_forward(recorder);
	mask_terminal_signals(SIG_BLOCK);
	struct error *err = recorder_run(recorder, NULL, result_out);
	signals_forward(NULL);

	// The last window stays for the user to read, unless the run was meant to end by itself.
	top->must_close = err || top->options.duration_ns;
	top->target_ended = true;
	pthread_join(display, NULL);
	return error_first(err, top->display_error);
}

static struct error *take_option(struct top *top, int option)
{
	switch (option) {
	case OPTION_INTERVAL:
		return command_parse_duration("--interval", optarg, &top->options.period_ns);
	case OPTION_WINDOW:
		return command_parse_duration("--window", optarg, &top->window_ns);
	default:
		return input_take_option(&top->filter, option);
	}
}

static struct error *run_top(int argc, char **argv, int *exit_status_out)
{
	CLEANUP(top_deinit)
	struct top top = {
		.options.period_ns = DEFAULT_INTERVAL_NS,
		.filter.all_events = true,
		.window_ns = DEFAULT_WINDOW_NS,
		.live = { { begin_period, end_period }, -1, PTHREAD_MUTEX_INITIALIZER },
	};
	for (int option = 0; option != -1;) {
		TRY(record_next_option(argc, argv, "t:", long_options, &top.options, &option));
		TRY(take_option(&top, option));
	}
	if (top.options.period_ns < LEAST_INTERVAL_NS)
		return error_new(ERROR_USAGE, "--interval takes a time of 100ms or more");
	top.live.window.max_periods = MAX(top.window_ns / top.options.period_ns, 1);

	SCOPED(source_files) sources = top.sources = input_sources(&top.filter);
	top.live.window.mapper = source_files_mapper(sources);
	top.live.window.guess_inlining = top.filter.guess_inlining;

	struct recorder_result result = { 0 };
	TRY(watch(&top, &result));
	if (result.left_running)
		command_say("the command is still running, as process %d", result.left_running);
	*exit_status_out = result.exit_status;
	return NULL;
}

const struct command top_command = {
	.name = "top",
	.summary = "Watch the hot functions of a running target",
	.help = "Usage: jitsight top [OPTIONS] TARGET\n\n"
		"Shows the hot functions of the last few seconds, with their callers and instructions. In "
		"it,\n"
		"? lists the keys and q quits. A launched command ends with top; its output is dropped "
		"unless\n"
		"standard error is redirected.\n\n" RECORD_TARGET_HELP "\nOptions:\n"
		"      --interval TIME      how often to update (1s)\n"
		"      --window TIME        how far back to look (10s)\n"
		"  -t, --thread WHICH       only these threads: ids such as 12,15, or a pattern\n"
		"      --focus PATTERN      only stacks with a function that matches\n"
		"      --ignore PATTERN     no stacks with a function that matches\n"
		"      --no-idle            of wall time, no threads that have nothing to do\n"
		"      --frames WHICH       all; managed, for only the language's; or application\n"
		"      --only PATTERN       only frames that match\n"
		"      --application PATTERN\n"
		"                           which functions are the application's, if the guess is wrong\n"
		"      --lines              a frame for each line of a function\n"
		"      --names full         whole paths and signatures\n"
		"      --with-warm-up       also the samples from before --recompile took effect\n"
		"      --source PATH        a folder, jar or zip with source files and source maps\n"
		"      --guess-inlining     show a guess in place of [inlined]\n" RECORD_SAMPLING_HELP,
	.run = run_top,
};
