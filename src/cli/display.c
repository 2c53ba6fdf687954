#include "cli/display.h"

#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/output.h"

enum { OPTION_JSON = 3 * FIRST_LONG_OPTION, OPTION_COLOR, OPTION_NO_PAGER };

/* The shell's exit statuses for a command that it could not run. */
enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

static const struct option display_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "color", required_argument, NULL, OPTION_COLOR },
	{ "no-pager", no_argument, NULL, OPTION_NO_PAGER },
	{ 0 },
};

static struct error *parse_colour(const char *text, enum colour_choice *choice_out)
{
	static const char *const names[] = {
		[COLOUR_AUTO] = "auto", [COLOUR_ALWAYS] = "always", [COLOUR_NEVER] = "never"
	};
	for (enum colour_choice choice = 0; choice < ARRAY_SIZE(names); choice++) {
		if (strcmp(text, names[choice]) == 0) {
			*choice_out = choice;
			return NULL;
		}
	}
	return error_new(ERROR_USAGE, "--color takes auto, always or never, not '%s'", text);
}

struct error *display_next_option(int argc, char **argv, const char *short_options,
				  const struct option *long_options, struct filter *filter,
				  struct display *display, int *option_out)
{
	AUTO_FREE struct option *all = input_join_options(long_options, display_options);
	for (;;) {
		TRY(input_next_option(argc, argv, short_options, all, filter, option_out));
		if (*option_out == OPTION_JSON)
			display->as_json = true;
		else if (*option_out == OPTION_COLOR)
			TRY(parse_colour(optarg, &display->colour));
		else if (*option_out == OPTION_NO_PAGER)
			display->no_pager = true;
		else
			return NULL;
	}
}

struct error *display_parse_percent(const char *option, const char *text, double *percent_out)
{
	char *end;
	double percent = strtod(text, &end);
	if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return error_new(ERROR_USAGE, "%s takes a percentage from 0 to 100, not '%s'", option, text);
	*percent_out = percent;
	return NULL;
}

static bool is_capable_terminal(void)
{
	return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

struct page_device display_device(const struct display *display)
{
	setlocale(LC_CTYPE, "");
	bool wanted = is_capable_terminal() && !*(getenv("NO_COLOR") ?: "");
	return (struct page_device){
		.colour = display->colour == COLOUR_AUTO ? wanted : display->colour == COLOUR_ALWAYS,
		.unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0,
	};
}

static bool overflows_terminal(const struct page *page)
{
	struct winsize size;
	return is_capable_terminal() && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row &&
	       page->lines.count >= size.ws_row;
}

/** @return False if there is no pager. */
static bool show_in_pager(const struct page *page, struct page_device device)
{
	const char *command = getenv("JITSIGHT_PAGER") ?: getenv("PAGER") ?: "less 2>/dev/null";
	setenv("LESS", "RSX", false); // Colour, no wrapping, and the text stays on the screen.
	FILE *pager = *command ? popen(command, "we") : NULL;
	if (!pager)
		return false;

	// Ctrl-C is the pager's. Dying of it would leave the pager and the shell to fight over the terminal.
	sighandler_t on_interrupt = signal(SIGINT, SIG_IGN);
	page_print(page, device, pager);
	int status = pclose(pager);
	signal(SIGINT, on_interrupt);
	return !WIFEXITED(status) ||
	       (WEXITSTATUS(status) != NOT_FOUND && WEXITSTATUS(status) != NOT_EXECUTABLE);
}

struct error *display_page(const struct display *display, const struct page *page)
{
	struct page_device device = display_device(display);
	if (!display->no_pager && overflows_terminal(page) && show_in_pager(page, device))
		return NULL;
	page_print(page, device, stdout);
	return output_flush(stdout, "the output");
}

struct json display_begin_json(void)
{
	struct json json = { .out = stdout };
	json_begin_object(&json, NULL);
	return json;
}

struct error *display_end_json(struct json *json)
{
	json_end_object(json);
	fputc('\n', json->out);
	return output_flush(json->out, "the output");
}
