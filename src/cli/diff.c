#include "base/text.h"
#include "cli/display.h"
#include "cli/output.h"
#include "export/exporter.h"
#include "profile/events.h"
#include "view/diff_table.h"

enum { DEFAULT_LIMIT = 30 };
enum { OPTION_ABSOLUTE = FIRST_LONG_OPTION, OPTION_TOTAL };

static const struct option long_options[] = {
	{ "absolute", no_argument, NULL, OPTION_ABSOLUTE },
	{ "total", no_argument, NULL, OPTION_TOTAL },
	{ "limit", required_argument, NULL, 'n' },
	{ "output", required_argument, NULL, 'o' },
	{ 0 },
};

struct diff_request {
	struct display display;
	struct diff_options options;
	const char *paths[DIFF_SIDES];
	uint64_t limit;
	const char *graph_path;
	const struct exporter *graph_format;
};

static struct error *parse_graph(const char *path, struct diff_request *request)
{
	request->graph_path = path;
	request->graph_format = exporter_by_suffix(path);
	if (!request->graph_format || !request->graph_format->write_diff)
		return error_new(ERROR_USAGE, "-o takes a file that ends in .html or .svg, not '%s'", path);
	return NULL;
}

static struct error *parse(int argc, char **argv, struct filter *filter, struct diff_request *request)
{
	bool has_limit = false;
	for (int option = 0; option != -1;) {
		TRY(display_next_option(argc, argv, "n:o:", long_options, filter, &request->display,
					&option));
		request->options.absolute |= option == OPTION_ABSOLUTE;
		request->options.by_total |= option == OPTION_TOTAL;
		has_limit |= option == 'n';
		if (option == 'n')
			TRY(command_parse_number("-n", optarg, 0, UINT32_MAX, &request->limit));
		if (option == 'o')
			TRY(parse_graph(optarg, request));
	}
	if (!has_limit && !request->display.as_json)
		request->limit = DEFAULT_LIMIT;

	if (request->graph_path && request->display.as_json)
		return error_new(ERROR_USAGE, "-o writes a flame graph, so it does not go with --json");
	if (argc - optind != DIFF_SIDES || filter->input)
		return error_new(ERROR_USAGE, "name two recordings, BEFORE and AFTER");
	request->paths[DIFF_BEFORE] = argv[optind];
	request->paths[DIFF_AFTER] = argv[optind + 1];
	return input_check_operands(argc, argv);
}

static struct error *write_graph(const struct diff_request *request, const struct diff *diff)
{
	AUTO_FREE char *before = text_printable(input_name(request->paths[DIFF_BEFORE]));
	AUTO_FREE char *after = text_printable(input_name(request->paths[DIFF_AFTER]));
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		TRY(output_spare_input(request->graph_path, request->paths[side]));
	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, request->graph_path, 0666));
	request->graph_format->write_diff(diff, (const char *[]){ before, after }, output.file);
	return output_commit(&output);
}

static struct error *show(const struct diff_request *request, const struct diff *diff)
{
	if (request->display.as_json) {
		struct json json = display_begin_json();
		diff_report_json(diff, request->limit, &json);
		return display_end_json(&json);
	}
	const char *names[] = { input_name(request->paths[DIFF_BEFORE]),
				input_name(request->paths[DIFF_AFTER]) };
	AUTO_PAGE page = { 0 };
	diff_report(diff, names, request->limit, &page);
	return display_page(&request->display, &page);
}

static bool has_samples_of(const struct profile_events *events, const struct stream *stream)
{
	vec_for_each(event, events) {
		if (event->samples && streams_add_up(&event->stream, stream))
			return true;
	}
	return false;
}

/* The default among the events that both have samples of. If there is none, each keeps its own. */
static void keep_common_event(struct profile *before, struct profile *after)
{
	AUTO_EVENTS first = events_of(before);
	AUTO_EVENTS second = events_of(after);
	AUTO_EVENTS common = { 0 };
	vec_for_each(event, &first) {
		if (event->samples && has_samples_of(&second, &event->stream))
			vec_push(&common, *event);
	}
	const char *name = common.count ? stream_general_name(&events_default(&common)->stream) : NULL;
	filter_keep_event(name, before);
	filter_keep_event(name, after);
	if (common.count > 1)
		input_say_other_event(before);
}

static struct error *run_diff(int argc, char **argv, int *exit_status_out)
{
	(void)exit_status_out;
	AUTO_FILTER filter = { .all_events = true };
	struct diff_request request = { 0 };
	TRY(parse(argc, argv, &filter, &request));
	filter.only_sums = !request.graph_path;

	SCOPED(profile) before = NULL;
	SCOPED(profile) after = NULL;
	SCOPED(diff) diff = NULL;
	TRY(input_load(request.paths[DIFF_BEFORE], &filter, &before));
	TRY(input_load(request.paths[DIFF_AFTER], &filter, &after));
	if (!filter.event)
		keep_common_event(before, after);
	TRY(diff_create(before, after, &request.options, &diff));
	return request.graph_path ? write_graph(&request, diff) : show(&request, diff);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Compare two recordings by function",
	.help = "Usage: jitsight diff [OPTIONS] [FILTERS] BEFORE AFTER\n\n"
		"Compares each function's share of the samples, largest change first. A change that "
		"sampling\n"
		"alone could explain is marked as noise. Either file may be -, for standard input.\n\n"
		"      --absolute         compare time, not shares: for two runs of the same amount of work\n"
		"      --total            compare functions with all that they call, not just their own "
		"code\n"
		"  -o, --output OUT       write a differential flame graph instead, as .html or .svg\n"
		"  -n, --limit N          list N functions; 0 for all (default 30, and all with "
		"--json)\n" DISPLAY_HELP "\n" INPUT_FILTER_HELP,
	.run = run_diff,
};
