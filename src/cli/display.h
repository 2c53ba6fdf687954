/* Shows a page: in colour and through a pager on a terminal, and plainly anywhere else. */
#pragma once

#include "base/json.h"
#include "cli/input.h"
#include "view/page.h"

enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

struct display {
	enum colour_choice colour;
	bool no_pager;
	bool as_json; // The command writes JSON, and no page.
};

#define DISPLAY_HELP \
	"      --json             for scripts\n" \
	"      --color WHEN       auto (on a terminal, unless NO_COLOR is set), always or never\n" \
	"      --no-pager         never use $JITSIGHT_PAGER, $PAGER or less\n"

/** input_next_option, except that it also takes the options of DISPLAY_HELP. */
struct error *display_next_option(int argc, char **argv, const char *short_options,
				  const struct option *long_options, struct filter *filter,
				  struct display *display, int *option_out);

/** What standard output can show. This sets the locale's character type. */
struct page_device display_device(const struct display *display);

struct error *display_page(const struct display *display, const struct page *page);

/* The one object that --json writes to standard output. */
struct json display_begin_json(void);
struct error *display_end_json(struct json *json);

/** Parses the value of @p option as a percentage. */
struct error *display_parse_percent(const char *option, const char *text, double *percent_out);
