#include "view/annotate.h"
#include "cli/display.h"
#include "profile/sites.h"
#include "view/report.h"

enum { MAX_MATCHES_LISTED = 30, MAX_NAMESAKES_LISTED = 10 };
enum { OPTION_ALL = FIRST_LONG_OPTION, OPTION_FULL, OPTION_MIN_PERCENT, OPTION_SYNTAX, OPTION_BYTES };

static const struct option long_options[] = {
	{ "symbol", required_argument, NULL, 's' },
	{ "compilation", required_argument, NULL, 'c' },
	{ "all", no_argument, NULL, OPTION_ALL },
	{ "full", no_argument, NULL, OPTION_FULL },
	{ "min-percent", required_argument, NULL, OPTION_MIN_PERCENT },
	{ "syntax", required_argument, NULL, OPTION_SYNTAX },
	{ "bytes", no_argument, NULL, OPTION_BYTES },
	{ 0 },
};

struct annotate_request {
	struct display display;
	struct annotate_options options;
	const char *pattern;
};

static struct error *take_option(struct annotate_request *request, int option)
{
	struct annotate_options *options = &request->options;
	uint64_t number = 0;
	switch (option) {
	case 's':
		request->pattern = optarg;
		break;
	case 'c':
		TRY(command_parse_number("-c", optarg, 1, UINT32_MAX, &number));
		options->version = number;
		break;
	case OPTION_ALL:
		options->all_versions = true;
		break;
	case OPTION_FULL:
		options->min_percent = 0;
		break;
	case OPTION_MIN_PERCENT:
		return display_parse_percent("--min-percent", optarg, &options->min_percent);
	case OPTION_SYNTAX:
		if (strcmp(optarg, "intel") != 0 && strcmp(optarg, "att") != 0)
			return error_new(ERROR_USAGE, "--syntax takes intel or att, not '%s'", optarg);
		options->syntax = optarg[0] == 'i' ? SYNTAX_INTEL : SYNTAX_ATT;
		break;
	case OPTION_BYTES:
		options->show_bytes = true;
		break;
	}
	return NULL;
}

static bool share_one_name(const struct profile *profile, const struct function_list *functions)
{
	vec_for_each(function, functions) {
		if (profile->functions.items[*function].name !=
		    profile->functions.items[functions->items[0]].name)
			return false;
	}
	return true;
}

static void put_table(const struct tally *tally, const struct function_list *functions, size_t limit,
		      struct page *page)
{
	SCOPED(tier_usage) usage = tier_usage_create(tally);
	report_functions(usage, functions, limit, page);
}

static struct error *refuse_many(const struct annotate_request *request, const struct tally *tally,
				 const struct function_list *functions)
{
	AUTO_PAGE page = { 0 };
	put_table(tally, functions, MAX_MATCHES_LISTED, &page);
	page_print(&page, (struct page_device){ 0 }, stderr);
	return error_new(ERROR_BAD_INPUT, "'%s' matches %zu functions; give one in full, or add --all",
			 request->pattern, functions->count);
}

/* The hottest that has instructions to show, if any has; but what allocates or waits is mostly a library's.
 */
static uint32_t choose_default(const struct tally *tally, const struct function_list *functions)
{
	const struct profile *profile = tally->profile;
	if (tally->measure.is_amount) {
		AUTO_SITE_SUMS sites = sites_add_up(profile, &tally->measure, SITES_BY_FUNCTION);
		sites_drop_idle(&tally->measure, &sites);
		return sites.items[0].site.function;
	}
	AUTO_FREE bool *has_bytes = xcalloc(profile->functions.count, sizeof(*has_bytes));
	for (size_t i = 0; i < profile->locations.count; i++) {
		const struct profile_location *location = &profile->locations.items[i];
		if (tally->locations[i].self && location->code != PROFILE_NONE &&
		    profile->codes.items[location->code].code->bytes)
			has_bytes[profile_location_frames(profile, location)[location->frame_count - 1]
					  .function] = true;
	}
	vec_for_each(function, functions) {
		if (has_bytes[*function])
			return *function;
	}
	return functions->items[0];
}

static struct error *check_version(const struct annotate_request *request, const struct tally *tally,
				   uint32_t function)
{
	SCOPED(annotation) annotation = annotation_create(tally, function);
	size_t count = annotation->versions.count;
	if (request->options.version > count)
		return error_new(ERROR_NOT_FOUND, "%s has only %zu compilation%s; leave -c out to list them",
				 tally->profile->functions.items[function].name, count, plural(count));
	return NULL;
}

static struct error *find_sampled(const char *pattern, const struct tally *tally,
				  struct function_list *functions)
{
	if (!tally->measure.total)
		return error_new(ERROR_NOT_FOUND,
				 "there are no samples to annotate; record for longer, or filter less");
	if (pattern)
		return functions_find(tally, pattern, functions);
	*functions = functions_sampled(tally, ORDER_BY_SELF);
	functions->items[0] = choose_default(tally, functions);
	functions->count = 1;
	return NULL;
}

static struct error *choose_functions(const struct annotate_request *request, const struct tally *tally,
				      struct function_list *functions)
{
	SCOPED(error) unsampled = find_sampled(request->pattern, tally, functions);
	if (unsampled && !(request->pattern && functions_find_marked(tally, request->pattern, functions)))
		return TAKE(unsampled);
	if (!request->options.all_versions && !share_one_name(tally->profile, functions))
		return refuse_many(request, tally, functions);
	return request->options.version ? check_version(request, tally, functions->items[0]) : NULL;
}

/* The hottest function is often the runtime's own, and then rarely the one that was wanted. */
static void point_to_compiled(const struct tally *tally, uint32_t chosen, struct page *page)
{
	SCOPED(tier_usage) usage = tier_usage_create(tally);
	if (tier_usage_saw_compiled(usage, chosen))
		return;
	AUTO_FUNCTION_LIST functions = functions_sampled(tally, ORDER_BY_SELF);
	vec_for_each(function, &functions) {
		if (!tally->functions[*function].self || !tier_usage_saw_compiled(usage, *function))
			continue;
		page_line(page, STYLE_FAINT, "The hottest JIT-compiled function, for -s, is %s (%.2f%%).",
			  tally->profile->functions.items[*function].name,
			  measure_percent(&tally->measure, tally->functions[*function].self));
		return;
	}
}

static struct error *show_page(const struct annotate_request *request, const struct tally *tally,
			       const struct function_list *functions, size_t shown)
{
	AUTO_PAGE page = { 0 };
	if (!request->pattern && functions->items && !tally->measure.is_amount)
		point_to_compiled(tally, functions->items[0], &page);
	if (shown < functions->count) {
		page_line(&page, STYLE_PLAIN,
			  "%zu functions have this name, and the hottest follows. -s FILE:LINE or --all "
			  "shows others%s.",
			  functions->count,
			  tally->profile->functions.items[functions->items[0]].has_overloads
				  ? ", as does -s 'NAME SIGNATURE'"
				  : "");
		put_table(tally, functions, MAX_NAMESAKES_LISTED, &page);
	}
	for (size_t i = 0; i < shown; i++) {
		SCOPED(annotation) annotation = annotation_create(tally, functions->items[i]);
		if (page.lines.count)
			page_end_line(&page);
		annotate_report(annotation, &request->options, &page);
	}
	return display_page(&request->display, &page);
}

static struct error *write_json(const struct annotate_request *request, const struct tally *tally,
				const struct function_list *functions, size_t shown)
{
	struct json json = display_begin_json();
	json_string(&json, "event", tally->measure.event);
	json_string(&json, "unit", tally->measure.unit);
	json_uint(&json, "total", tally->measure.total);
	json_begin_array(&json, "functions");
	for (size_t i = 0; i < shown; i++) {
		SCOPED(annotation) annotation = annotation_create(tally, functions->items[i]);
		annotate_report_json(annotation, &request->options, &json);
	}
	json_end_array(&json);
	return display_end_json(&json);
}

static struct error *run_annotate(int argc, char **argv, int *exit_status_out)
{
	(void)exit_status_out;
	AUTO_FILTER filter = { 0 };
	struct annotate_request request = { .options.min_percent = ANNOTATE_DEFAULT_MIN_PERCENT };
	for (int option = 0; option != -1;) {
		TRY(display_next_option(argc, argv, "s:c:", long_options, &filter, &request.display,
					&option));
		TRY(take_option(&request, option));
	}
	if (request.options.version && request.options.all_versions)
		return error_new(ERROR_USAGE, "choose one of -c and --all");
	const char *path;
	TRY(input_operand(argc, argv, &filter, &path));

	filter.frames.by_line = false; // Its view is by line already.
	SCOPED(profile) profile = NULL;
	TRY(input_load(path, &filter, &profile));
	SCOPED(tally) tally = tally_create(profile);
	AUTO_FUNCTION_LIST functions = { 0 };
	TRY(choose_functions(&request, tally, &functions));

	SCOPED(source_files) sources = input_sources(&filter);
	request.options.sources = sources;
	size_t shown = limited(functions.count, request.options.all_versions ? 0 : 1);
	return (request.display.as_json ? write_json : show_page)(&request, tally, &functions, shown);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "Show a function's source lines and instructions, with their shares",
	.help = "Usage: jitsight annotate [-s PATTERN] [OPTIONS] [FILTERS] [FILE]\n\n"
		"Shows the compilations, source lines and instructions of a function, from the bytes in the\n"
		"recording. " INPUT_FILE_HELP "\n"
		"  -s, --symbol PATTERN   the function: its name, alone or with its signature, a\n"
		"                         PATTERN that fits one name, or the FILE:LINE that report gives\n"
		"                         for it; the default is the hottest with code\n"
		"  -c, --compilation N    the instructions of this one only\n"
		"      --all              every compilation of every function that matches\n"
		"      --min-percent P    fold what has a smaller share (default 1)\n"
		"      --full             fold nothing\n"
		"      --syntax SYNTAX    for x86: intel (the default) or att\n"
		"      --bytes            show each instruction's bytes\n" DISPLAY_HELP
		"\n" INPUT_FILTER_HELP,
	.run = run_annotate,
};
