#include "cli/display.h"
#include "view/breakdown.h"
#include "view/call_tree.h"
#include "view/jit.h"
#include "view/markers.h"
#include "view/overview.h"
#include "view/own_tables.h"
#include "view/processes.h"

enum { DEFAULT_LIMIT = 40, DEFAULT_JIT_LIMIT = 15, DEFAULT_BREAKDOWN_LIMIT = 10 };
static const double DEFAULT_MIN_PERCENT = 1, OWN_MIN_PERCENT = 0.5;

/* The options that choose a view come first. */
enum {
	OPTION_TREE = FIRST_LONG_OPTION,
	OPTION_BOTTOM_UP,
	OPTION_CALLERS,
	OPTION_CALLEES,
	OPTION_PROCESSES,
	OPTION_MARKERS,
	OPTION_JIT,
	OPTION_SORT,
	OPTION_MIN_PERCENT,
	OPTION_RECURSION,
};

static const struct option long_options[] = {
	{ "tree", no_argument, NULL, OPTION_TREE },
	{ "bottom-up", no_argument, NULL, OPTION_BOTTOM_UP },
	{ "callers", required_argument, NULL, OPTION_CALLERS },
	{ "callees", required_argument, NULL, OPTION_CALLEES },
	{ "processes", no_argument, NULL, OPTION_PROCESSES },
	{ "markers", no_argument, NULL, OPTION_MARKERS },
	{ "jit", no_argument, NULL, OPTION_JIT },
	{ "sort", required_argument, NULL, OPTION_SORT },
	{ "limit", required_argument, NULL, 'n' },
	{ "min-percent", required_argument, NULL, OPTION_MIN_PERCENT },
	{ "recursion", required_argument, NULL, OPTION_RECURSION },
	{ 0 },
};

struct report_request {
	struct display display;
	const struct frame_filter *frames;
	int view; // Its option, or 0 for the table of functions.
	const char *root_pattern;
	enum function_order order;
	uint64_t limit, breakdown_limit;
	double min_percent;
	bool folds_recursion;
	bool has_limit, has_min_percent, has_recursion;
};

static struct error *take_option(struct report_request *request, int option)
{
	if (option >= OPTION_TREE && option <= OPTION_JIT) {
		if (request->view)
			return error_new(ERROR_USAGE, "choose one of --tree, --bottom-up, --callers, "
						      "--callees, --processes, --markers and --jit");
		request->view = option;
		request->root_pattern = option == OPTION_CALLERS || option == OPTION_CALLEES ? optarg : NULL;
	} else if (option == OPTION_SORT) {
		if (strcmp(optarg, "self") != 0 && strcmp(optarg, "total") != 0)
			return error_new(ERROR_USAGE, "--sort takes self or total, not '%s'", optarg);
		request->order = optarg[0] == 's' ? ORDER_BY_SELF : ORDER_BY_TOTAL;
	} else if (option == 'n') {
		request->has_limit = true;
		return command_parse_number("-n", optarg, 0, UINT32_MAX, &request->limit);
	} else if (option == OPTION_MIN_PERCENT) {
		request->has_min_percent = true;
		return display_parse_percent("--min-percent", optarg, &request->min_percent);
	} else if (option == OPTION_RECURSION) {
		if (strcmp(optarg, "fold") != 0 && strcmp(optarg, "keep") != 0)
			return error_new(ERROR_USAGE, "--recursion takes fold or keep, not '%s'", optarg);
		request->has_recursion = true;
		request->folds_recursion = optarg[0] == 'f';
	}
	return NULL;
}

/* That event has no samples, so whoever asks for it wants the markers. */
static void take_jit_for_markers(struct report_request *request, struct filter *filter)
{
	if (filter->event && strcmp(filter->event, EVENT_NAME_JIT) == 0 &&
	    (!request->view || request->view == OPTION_MARKERS)) {
		request->view = OPTION_MARKERS;
		filter->event = NULL;
	}
}

/* A script gets everything unless it asks for less. */
static void apply_defaults(struct report_request *request)
{
	request->breakdown_limit = request->limit;
	if (!request->display.as_json && !request->has_limit) {
		request->limit = request->view == OPTION_JIT ? DEFAULT_JIT_LIMIT : DEFAULT_LIMIT;
		request->breakdown_limit = DEFAULT_BREAKDOWN_LIMIT;
	}
	if (!request->display.as_json && !request->has_min_percent)
		request->min_percent = DEFAULT_MIN_PERCENT;
	if (!request->has_recursion)
		request->folds_recursion = !request->display.as_json || frame_filter_hides(request->frames);
}

static struct call_tree_options tree_options(const struct report_request *request,
					     const struct function_list *roots)
{
	return (struct call_tree_options){
		.callers = request->view == OPTION_BOTTOM_UP || request->view == OPTION_CALLERS,
		.roots = request->root_pattern ? roots : NULL,
		.min_percent = request->min_percent,
		.folds_recursion = request->folds_recursion,
	};
}

/* @p whole has all the events, and @p usage is of one. */
static struct error *show_page(const struct report_request *request, const struct profile *whole,
			       const struct tier_usage *usage, const struct function_list *functions)
{
	struct call_tree_options tree = tree_options(request, functions);
	AUTO_PAGE page = { 0 };
	SCOPED(own_code) own = own_code_create(usage->tally, request->order);
	report_heading(usage, own, &page);
	if (!request->view) {
		overview_report(whole, &page);
		breakdown_report(usage->tally, request->breakdown_limit, &page);
		own_report_tables(own,
				  &(struct own_table_options){ request->breakdown_limit,
							       request->has_limit ? 0 : OWN_MIN_PERCENT,
							       request->order, request->frames },
				  &page);
	}
	if (request->view == OPTION_JIT)
		jit_report(usage, request->limit, &page);
	else if (request->view == OPTION_PROCESSES)
		processes_report(usage->tally, request->limit, &page);
	else if (request->view == OPTION_MARKERS)
		markers_report(usage->tally->profile, request->limit, &page);
	else if (request->view)
		call_tree_report(usage->tally, &tree, &page);
	else
		report_functions(usage, functions, request->limit, &page);
	return display_page(&request->display, &page);
}

static struct error *write_json(const struct report_request *request, const struct profile *whole,
				const struct tier_usage *usage, const struct function_list *functions)
{
	struct call_tree_options tree = tree_options(request, functions);
	struct json json = display_begin_json();
	report_heading_json(usage, &json);
	if (!request->view) {
		overview_report_json(whole, &json);
		breakdown_report_json(usage->tally, request->breakdown_limit, &json);
		SCOPED(own_code) own = own_code_create(usage->tally, request->order);
		own_report_json(own, request->limit, &json);
	}
	if (request->view == OPTION_JIT)
		jit_report_json(usage, request->limit, &json);
	else if (request->view == OPTION_PROCESSES)
		processes_report_json(usage->tally, request->limit, &json);
	else if (request->view == OPTION_MARKERS)
		markers_report_json(usage->tally->profile, request->limit, &json);
	else if (request->view)
		call_tree_report_json(usage->tally, &tree, &json);
	else
		report_functions_json(usage, functions, request->limit, &json);
	return display_end_json(&json);
}

static struct error *run_report(int argc, char **argv, int *exit_status_out)
{
	(void)exit_status_out;
	AUTO_FILTER filter = { .all_events = true };
	struct report_request request = { .frames = &filter.frames };
	for (int option = 0; option != -1;) {
		TRY(display_next_option(argc, argv, "n:", long_options, &filter, &request.display, &option));
		TRY(take_option(&request, option));
	}
	take_jit_for_markers(&request, &filter);
	apply_defaults(&request);
	filter.only_sums = request.view != OPTION_JIT;
	const char *path;
	TRY(input_operand(argc, argv, &filter, &path));

	SCOPED(profile) profile = NULL;
	TRY(input_load(path, &filter, &profile));
	AUTO_EVENT_VIEW shown = event_view_of_default(profile);
	if (!filter.event && shown.profile.samples.count && request.view != OPTION_MARKERS)
		input_say_other_event(&shown.profile);
	SCOPED(tally) tally = tally_create(&shown.profile);
	SCOPED(tier_usage) usage = tier_usage_create(tally);
	AUTO_FUNCTION_LIST functions = { 0 };
	if (request.root_pattern)
		TRY(functions_find(tally, request.root_pattern, &functions));
	else
		functions = functions_sampled(tally, request.order);
	return (request.display.as_json ? write_json : show_page)(&request, profile, usage, &functions);
}

const struct command report_command = {
	.name = "report",
	.summary = "List the hot functions, a call tree, or what the JIT did",
	.help = "Usage: jitsight report [VIEW] [OPTIONS] [FILTERS] [FILE]\n\n"
		"Lists the hot functions: the application's, its libraries', and then those of all frames.\n"
		"Self is the share of samples in a function's own code, and total includes what it called.\n"
		"Several events are first shown side by side. Wall time is also split by thread, and\n"
		"allocation and waits by line, class, lock and holder.\n" INPUT_FILE_HELP "\n"
		"Other views:\n"
		"      --tree             the call tree, from the roots\n"
		"      --bottom-up        the hot functions, each with its callers\n"
		"      --callers PATTERN  who calls these functions\n"
		"      --callees PATTERN  what they call\n"
		"      --processes        time by process name and container\n"
		"      --markers          pauses, deoptimizations, and what the compilers refused to do\n"
		"      --jit              time by tier, and functions that were recompiled or stayed "
		"interpreted\n\n"
		"Options:\n"
		"      --sort KEY         self (the default) or total\n"
		"  -n, --limit N          list N functions; 0 for all (default 40, and all with --json)\n"
		"      --recursion HOW    in a tree, fold (the default) or keep (the default of plain "
		"--json)\n"
		"      --min-percent P    leave smaller branches out of a tree (default 1, and 0 with "
		"--json)\n" DISPLAY_HELP "\n" INPUT_FILTER_HELP,
	.run = run_report,
};
