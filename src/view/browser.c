#include "view/browser.h"

#include <wchar.h>
#include <wctype.h>

#include "base/clock.h"
#include "profile/namesakes.h"
#include "view/breakdown.h"
#include "view/call_tree.h"
#include "view/jit.h"
#include "view/markers.h"
#include "view/overview.h"
#include "view/own_tables.h"

enum {
	MAX_VIEWS = 64,
	MAX_FUNCTIONS = 1000,
	MAX_JIT_FUNCTIONS = 50,
	MAX_MARKERS = 50,
	MAX_LEADING_ROWS = 5,
	MAX_FILTER_SIZE = 200,
	SIDEWAYS_STEP = 16
};
static const double TREE_MIN_PERCENT = 1, LEADING_MIN_PERCENT = 0.5;

enum view_kind {
	VIEW_FUNCTIONS,
	VIEW_CALLERS,
	VIEW_CALLEES,
	VIEW_ANNOTATE,
	VIEW_TREE,
	VIEW_JIT,
	VIEW_MARKERS,
	VIEW_OVERVIEW,
	VIEW_HELP
};

struct view {
	enum view_kind kind;
	struct function *subject; // NULL in the views of a whole profile.
	struct function *selected; // NULL until the user moves the cursor.
	size_t cursor, first_line, first_column;
};

struct browser {
	struct annotate_options annotate_options;
	struct profile *profile; // With all its events.
	struct profile_events events;
	char *event_name; // Once the user has chosen one.
	struct event_view shown;
	struct tally *tally;
	struct tier_usage *usage;
	struct own_code *own;

	VEC(struct view) views; // The last one is shown.
	enum function_order order;
	struct frame_filter frames;
	struct buffer filter;
	bool typing, paused, unfolded;
	const char *status;

	struct page header, body, footer;
	size_t height;
};

static const char *const help_lines[] = {
	"Up Down, j k         move; also Page Up, Page Down, Home and End",
	"Left Right           scroll sideways",
	"Enter, a             annotate the function: its lines and instructions",
	"c                    its callers",
	"e                    its callees",
	"t                    the whole call tree",
	"J                    the JIT view: tiers, recompiled and interpreted functions",
	"m                    markers: pauses, deoptimizations and the compilers' refusals",
	"Tab, E               the next event, if -e named several",
	"o                    all events side by side",
	"/                    list only the functions that match a pattern",
	"F                    which frames: only the language's, only the application's, all, or the default",
	"s                    sort by self or by total",
	"f                    fold or unfold what is cold, and recursion",
	"Space, p             pause or go on; sampling does not stop",
	"Esc, Backspace       go back, or clear the pattern",
	"q                    quit",
};

static struct view *current(const struct browser *browser)
{
	return vec_last(&browser->views);
}

static struct function *remember(const struct browser *browser, uint32_t index)
{
	const struct profile_function *function = &browser->profile->functions.items[index];
	struct function *copy =
		function_create_with_signature(function->name, function->signature, function->file,
					       function_shown_line(function), function->module);
	copy->column = function->column;
	return copy;
}

static uint32_t recall(const struct browser *browser, const struct function *wanted)
{
	for (uint32_t i = 0; wanted && i < browser->profile->functions.count; i++) {
		const struct profile_function *function = &browser->profile->functions.items[i];
		if (browser->tally->functions[i].total && function_shown_line(function) == wanted->line &&
		    function->column == wanted->column &&
		    strcmp(function->signature, wanted->signature) == 0 &&
		    strcmp(function->name, wanted->name) == 0 && strcmp(function->file, wanted->file) == 0 &&
		    strcmp(function->module, wanted->module) == 0)
			return i;
	}
	return PROFILE_NONE;
}

static void put_functions(struct browser *browser)
{
	AUTO_FREE bool *matches =
		functions_matching_text(browser->profile, buffer_text(&browser->filter), MATCH_NAMES_FIRST);
	AUTO_FUNCTION_LIST functions = functions_sampled(browser->tally, browser->order);
	size_t kept = 0;
	vec_for_each(function, &functions) {
		if (matches[*function])
			functions.items[kept++] = *function;
	}
	functions.count = kept;
	if (!browser->filter.count) {
		struct own_table_options options = { MAX_LEADING_ROWS, LEADING_MIN_PERCENT, browser->order,
						     &browser->frames };
		breakdown_report(browser->tally, MAX_LEADING_ROWS, &browser->body);
		own_report_tables(browser->own, &options, &browser->body);
	}
	report_functions(browser->usage, &functions, MAX_FUNCTIONS, &browser->body);
	if (!kept && browser->filter.count)
		page_line(&browser->body, STYLE_WARM, "No function matches.");
}

static void put_subject(struct browser *browser, const struct view *view)
{
	uint32_t function = recall(browser, view->subject);
	if (function == PROFILE_NONE) {
		page_line(&browser->body, STYLE_WARM, "%s has no recent samples.", view->subject->name);
	} else if (view->kind == VIEW_ANNOTATE) {
		struct annotate_options options = browser->annotate_options;
		options.min_percent = browser->unfolded ? 0 : options.min_percent;
		SCOPED(annotation) annotation = annotation_create(browser->tally, function);
		annotate_report(annotation, &options, &browser->body);
	} else {
		struct call_tree_options options = { view->kind == VIEW_CALLERS,
						     &(struct function_list){ &function, 1 },
						     browser->unfolded ? 0 : TREE_MIN_PERCENT,
						     !browser->unfolded };
		call_tree_report(browser->tally, &options, &browser->body);
	}
}

static void put_body(struct browser *browser)
{
	const struct view *view = current(browser);
	struct call_tree_options whole_tree = { .min_percent = browser->unfolded ? 0 : TREE_MIN_PERCENT,
						.folds_recursion = !browser->unfolded };
	page_deinit(&browser->body);
	if (view->subject) {
		put_subject(browser, view);
	} else if (view->kind == VIEW_FUNCTIONS) {
		put_functions(browser);
	} else if (view->kind == VIEW_TREE) {
		call_tree_report(browser->tally, &whole_tree, &browser->body);
	} else if (view->kind == VIEW_JIT) {
		jit_report(browser->usage, MAX_JIT_FUNCTIONS, &browser->body);
	} else if (view->kind == VIEW_MARKERS) {
		markers_report(browser->profile, MAX_MARKERS, &browser->body);
	} else if (view->kind == VIEW_OVERVIEW) {
		overview_report(browser->profile, &browser->body);
	} else {
		for (size_t i = 0; i < ARRAY_SIZE(help_lines); i++)
			page_line(&browser->body, STYLE_PLAIN, "  %s", help_lines[i]);
	}
}

static size_t distance(size_t a, size_t b)
{
	return MAX(a, b) - MIN(a, b);
}

/* The line of @p function, or for PROFILE_NONE of any, that is nearest to @p line. SIZE_MAX if none is. */
static size_t nearest_line(const struct page *body, uint32_t function, size_t line)
{
	size_t nearest = SIZE_MAX;
	for (size_t i = 0; i < body->lines.count; i++) {
		uint32_t here = body->lines.items[i].function;
		if (here != PROFILE_NONE && (function == PROFILE_NONE || function == here) &&
		    (nearest == SIZE_MAX || distance(i, line) < distance(nearest, line)))
			nearest = i;
	}
	return nearest;
}

static void rebuild(struct browser *browser)
{
	put_body(browser);
	struct view *view = current(browser);
	size_t old = view->selected && view->cursor != SIZE_MAX ? view->cursor : 0;
	view->cursor = nearest_line(&browser->body, recall(browser, view->selected), old);
	if (view->cursor == SIZE_MAX)
		view->cursor = nearest_line(&browser->body, PROFILE_NONE, old);
}

static void drop_sums(struct browser *browser)
{
	own_code_destroy(browser->own);
	tier_usage_destroy(browser->usage);
	tally_destroy(browser->tally);
	event_view_deinit(&browser->shown);
}

static void drop_profile(struct browser *browser)
{
	if (!browser->profile)
		return;
	drop_sums(browser);
	vec_free(&browser->events);
	profile_destroy(browser->profile);
}

static const struct profile_event *shown_event(const struct browser *browser)
{
	const struct profile_event *chosen =
		browser->event_name ? events_find(&browser->events, browser->event_name) : NULL;
	return chosen ?: events_default(&browser->events);
}

static void add_up(struct browser *browser)
{
	frame_filter_apply(&browser->frames, browser->profile);
	browser->shown = event_view_of(browser->profile, shown_event(browser));
	browser->tally = tally_create(&browser->shown.profile);
	browser->usage = tier_usage_create(browser->tally);
	browser->own = own_code_create(browser->tally, browser->order);
}

static void add_up_again(struct browser *browser)
{
	drop_sums(browser);
	add_up(browser);
}

void browser_show(struct browser *browser, struct profile *profile)
{
	drop_profile(browser);
	browser->profile = profile;
	browser->events = events_of(profile);
	add_up(browser);
	rebuild(browser);
}

static bool has_several_events(const struct browser *browser)
{
	return events_count_sampled(&browser->events) > 1;
}

static void show_next_event(struct browser *browser)
{
	if (!has_several_events(browser))
		return;
	const struct profile_event *event = shown_event(browser);
	do
		event = event == vec_last(&browser->events) ? browser->events.items : event + 1;
	while (stream_is_jit(&event->stream));
	free(browser->event_name);
	browser->event_name = xstrdup(stream_general_name(&event->stream));
	add_up_again(browser);
}

static void show_next_frames(struct browser *browser)
{
	static const enum frame_choice next[] = { [FRAMES_UNCHOSEN] = FRAMES_MANAGED,
						  [FRAMES_MANAGED] = FRAMES_APPLICATION,
						  [FRAMES_APPLICATION] = FRAMES_ALL,
						  [FRAMES_ALL] = FRAMES_UNCHOSEN };
	browser->frames.frames = next[browser->frames.frames];
	add_up_again(browser);
}

struct browser *browser_create(const struct annotate_options *options, const struct frame_filter *frames)
{
	struct browser *browser = NEW(struct browser);
	browser->annotate_options = *options;
	browser->frames = *frames;
	browser->status = "";
	vec_push(&browser->views, (struct view){ VIEW_FUNCTIONS });
	browser_show(browser, profile_create());
	return browser;
}

static void close_view(struct browser *browser)
{
	function_drop(current(browser)->subject);
	function_drop(current(browser)->selected);
	browser->views.count--;
}

void browser_destroy(struct browser *browser)
{
	while (browser->views.count)
		close_view(browser);
	vec_free(&browser->views);
	drop_profile(browser);
	free(browser->event_name);
	buffer_deinit(&browser->filter);
	page_deinit(&browser->header);
	page_deinit(&browser->body);
	page_deinit(&browser->footer);
	free(browser);
}

void browser_set_status(struct browser *browser, const char *status)
{
	browser->status = status;
}

bool browser_is_paused(const struct browser *browser)
{
	return browser->paused;
}

/* Takes the hold on @p subject over. */
static void open_view(struct browser *browser, enum view_kind kind, struct function *subject)
{
	if (browser->views.count == MAX_VIEWS || (!subject && current(browser)->kind == kind))
		close_view(browser);
	vec_push(&browser->views, (struct view){ kind, subject });
}

static void open_selected(struct browser *browser, enum view_kind kind)
{
	const struct view *view = current(browser);
	if (view->cursor != SIZE_MAX)
		open_view(browser, kind, remember(browser, browser->body.lines.items[view->cursor].function));
	else if (view->subject && view->kind != kind)
		open_view(browser, kind, function_hold(view->subject));
}

static void go_back(struct browser *browser)
{
	if (browser->views.count > 1)
		close_view(browser);
	else
		browser->filter.count = 0;
}

static size_t moved(size_t from, bool forward, size_t steps)
{
	return forward ? from + steps : from - MIN(from, steps);
}

/* Moves the cursor over the lines that stand for a function, or scrolls a page that has none. */
static void move(struct browser *browser, bool forward, size_t steps)
{
	struct view *view = current(browser);
	const struct page *body = &browser->body;
	if (view->cursor == SIZE_MAX) {
		view->first_line = moved(view->first_line, forward, steps);
		return;
	}
	for (size_t line = view->cursor; steps && line != (forward ? body->lines.count - 1 : 0);) {
		line = moved(line, forward, 1);
		if (body->lines.items[line].function != PROFILE_NONE) {
			view->cursor = line;
			steps--;
		}
	}
	// Spare steps bring back the headings above the first function, or the notes below the last.
	view->first_line = moved(view->first_line, forward, steps ? body->lines.count : 0);
	function_drop(view->selected);
	view->selected = remember(browser, body->lines.items[view->cursor].function);
}

/** @return Whether @p key is one that moves. */
static bool press_to_move(struct browser *browser, uint32_t key)
{
	struct view *view = current(browser);
	if (key == BROWSER_UP || key == 'k' || key == BROWSER_DOWN || key == 'j')
		move(browser, key == BROWSER_DOWN || key == 'j', 1);
	else if (key == BROWSER_PAGE_UP || key == BROWSER_PAGE_DOWN)
		move(browser, key == BROWSER_PAGE_DOWN, MAX(browser->height, 2) - 1);
	else if (key == BROWSER_HOME || key == BROWSER_END)
		move(browser, key == BROWSER_END, browser->body.lines.count);
	else if (key == BROWSER_LEFT || key == BROWSER_RIGHT)
		view->first_column = moved(view->first_column, key == BROWSER_RIGHT, SIDEWAYS_STEP);
	else
		return false;
	return true;
}

static void press_to_type(struct browser *browser, uint32_t key)
{
	struct buffer *filter = &browser->filter;
	if (key == BROWSER_ENTER || key == BROWSER_ESCAPE)
		browser->typing = false;
	if (key == BROWSER_ESCAPE)
		filter->count = 0;
	while (key == BROWSER_ERASE && filter->count && (filter->items[--filter->count] & 0xc0) == 0x80)
		;
	if (key < BROWSER_UP && iswprint(key) && filter->count < MAX_FILTER_SIZE)
		buffer_printf(filter, "%lc", (wint_t)key);
}

static void press_command(struct browser *browser, uint32_t key)
{
	switch (key) {
	case BROWSER_ENTER:
	case 'a':
		open_selected(browser, VIEW_ANNOTATE);
		break;
	case 'c':
	case 'e':
		open_selected(browser, key == 'c' ? VIEW_CALLERS : VIEW_CALLEES);
		break;
	case 't':
	case 'J':
		open_view(browser, key == 't' ? VIEW_TREE : VIEW_JIT, NULL);
		break;
	case 'm':
		open_view(browser, VIEW_MARKERS, NULL);
		break;
	case 'o':
		if (has_several_events(browser))
			open_view(browser, VIEW_OVERVIEW, NULL);
		break;
	case '\t':
	case 'E':
		show_next_event(browser);
		break;
	case '?':
	case 'h':
		open_view(browser, VIEW_HELP, NULL);
		break;
	case '/':
		while (browser->views.count > 1)
			close_view(browser);
		browser->filter.count = 0;
		browser->typing = true;
		break;
	case 's':
		browser->order = browser->order == ORDER_BY_SELF ? ORDER_BY_TOTAL : ORDER_BY_SELF;
		add_up_again(browser);
		break;
	case 'F':
		show_next_frames(browser);
		break;
	case 'f':
		browser->unfolded = !browser->unfolded;
		break;
	case ' ':
	case 'p':
		browser->paused = !browser->paused;
		break;
	case BROWSER_ESCAPE:
	case BROWSER_ERASE:
		go_back(browser);
		break;
	}
}

bool browser_press(struct browser *browser, uint32_t key)
{
	if (browser->typing)
		press_to_type(browser, key);
	else if (key == 'q')
		return false;
	else if (press_to_move(browser, key))
		return true;
	else
		press_command(browser, key);
	rebuild(browser);
	return true;
}

static void put_header(struct browser *browser)
{
	struct page *page = &browser->header;
	const struct profile *profile = &browser->shown.profile;
	page_deinit(page);
	page_put(page, STYLE_TITLE, "jitsight top  ");
	if (browser->paused)
		page_put(page, STYLE_HOT, "[paused]  ");
	if (*browser->status)
		page_put(page, STYLE_HOT, "[%s]  ", browser->status);
	if (browser->frames.frames)
		page_put(page, STYLE_WARM, "[%s frames]  ", frame_choice_name(browser->frames.frames));
	if (profile->runs.count) {
		page_put(page, STYLE_PLAIN, "last %.0f s: ", (double)profile->duration_ns / (double)NS_PER_S);
		report_totals(browser->tally, page);
	} else {
		page_line(page, STYLE_PLAIN, "waiting for samples");
	}
	report_tiers(browser->usage, page);
	own_report_activities(browser->own, page);

	// There is room for the first of the warnings.
	if (profile->samples.count)
		report_warnings(profile, page);
}

static void put_footer(struct browser *browser)
{
	struct page *page = &browser->footer;
	page_deinit(page);
	if (browser->typing || (browser->filter.count && browser->views.count == 1))
		page_put(page, STYLE_WARM, "filter: %s%s  ", buffer_text(&browser->filter),
			 browser->typing ? "_" : "");
	if (!browser->typing && has_several_events(browser))
		page_put(page, STYLE_FAINT, "Tab event  ");
	if (browser->typing)
		page_put(page, STYLE_FAINT, "Enter keep  Esc clear");
	else if (browser->views.count > 1)
		page_put(page, STYLE_FAINT,
			 "Esc back  a annotate  c callers  e callees  f fold  p pause  ? help  q quit");
	else
		page_put(page, STYLE_FAINT,
			 "a annotate  c callers  F frames  / filter  s sort  J JIT  ? help  q quit");
	page_end_line(page);
}

struct browser_frame browser_draw(struct browser *browser, size_t height)
{
	struct view *view = current(browser);
	browser->height = height;
	view->first_line = MIN(view->first_line, moved(browser->body.lines.count, false, height));
	if (view->cursor != SIZE_MAX) {
		view->first_line = MAX(view->first_line, moved(view->cursor + 1, false, height));
		view->first_line = MIN(view->first_line, view->cursor);
	}
	put_header(browser);
	put_footer(browser);
	return (struct browser_frame){ &browser->header, &browser->body,     &browser->footer,
				       view->first_line, view->first_column, view->cursor };
}
