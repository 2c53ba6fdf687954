#include "view/own_tables.h"

#include "profile/activity.h"
#include "view/report.h"
#include "view/threads.h"

/* A row says that it may hold other functions' time once that is this much of it. */
static const double DOUBTFUL_SHARE = 0.1;

void own_report_activities(const struct own_code *own, struct page *page)
{
	const struct measure *measure = &own->tally->measure;
	if (measure->is_amount || !(own->application.count || own->libraries.count || own->idle))
		return;
	page_put(page, STYLE_PLAIN, "Spent in:");
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
		page_put(page, STYLE_PLAIN, "%s %s ", activity ? "," : "", activity_title(activity));
		if (activity == ACTIVITY_COLLECTOR && own->tally->profile->hides_collector)
			page_put(page, STYLE_PLAIN, "not known");
		else
			page_put(page, STYLE_PLAIN, "%.1f%%",
				 measure_percent(measure, own->activities[activity]));
	}
	if (own->is_wall_time)
		page_put(page, STYLE_PLAIN, ", waiting %.1f%%, idle %.1f%%",
			 measure_percent(measure, own->waiting), measure_percent(measure, own->idle));
	page_end_line(page);
}

static void put_function(const struct own_code *own, const struct own_function *row, struct page *page)
{
	const struct tally *tally = own->tally;
	uint64_t total = own_code_total(own);
	page_share(page, row->cost.self, total, true);
	page_share(page, row->cost.total, total, false);
	page_put(page, STYLE_PLAIN, " %9s  ", measure_format(&tally->measure, row->cost.self).text);
	page_function(page, &tally->profile->functions.items[row->function]);
	if (row->inlined && (double)row->inlined >= DOUBTFUL_SHARE * (double)row->cost.self)
		page_put(page, STYLE_SOURCE, "  %.2f%% may be in what it inlined",
			 100 * (double)row->inlined / (double)total);
	page_end_line_of(page, row->function);
}

static double percent_of(const struct own_code *own, const struct own_function *row,
			 enum function_order order)
{
	return 100 * (double)(order == ORDER_BY_SELF ? row->cost.self : row->cost.total) /
	       (double)own_code_total(own);
}

/* Where the time is spread thin, small rows are all that there is. */
static size_t count_shown(const struct own_code *own, const struct own_functions *rows,
			  const struct own_table_options *options)
{
	double whole = 0;
	vec_for_each(row, rows)
		whole += percent_of(own, row, options->order);
	if (!rows->count || whole < options->min_percent)
		return 0;
	double least = MIN(options->min_percent, percent_of(own, rows->items, options->order) / 4);
	size_t count = 0;
	for (; count < limited(rows->count, options->limit); count++) {
		double percent = percent_of(own, &rows->items[count], options->order);
		if (percent == 0 || percent < least)
			break;
	}
	return count;
}

static bool has_dependencies(const struct own_code *own)
{
	vec_for_each(row, &own->libraries) {
		if (own->tally->profile->functions.items[row->function].origin == ORIGIN_DEPENDENCY)
			return true;
	}
	return false;
}

static void put_table(const struct own_code *own, const struct own_functions *rows, const char *title,
		      const struct own_table_options *options, struct page *page)
{
	const struct measure *measure = &own->tally->measure;
	size_t shown = count_shown(own, rows, options);
	if (!shown)
		return;
	page_line(page, STYLE_TITLE, "%8s%8s %9s  %s", "self", "total", measure_title(measure), title);
	uint64_t rest = 0;
	for (size_t i = 0; i < rows->count; i++) {
		if (i < shown)
			put_function(own, &rows->items[i], page);
		else
			rest += rows->items[i].cost.self;
	}
	if (rest)
		report_more_functions(measure, rows->count - shown, rest, own_code_total(own), page);
	page_end_line(page);
}

void own_report_tables(const struct own_code *own, const struct own_table_options *options, struct page *page)
{
	enum frame_choice frames = options->frames->only.count ? FRAMES_ALL : options->frames->frames;
	if (own->tally->measure.is_amount || options->frames->frames == FRAMES_ALL)
		return;
	threads_report_active(own, options->limit, page);
	if (frames == FRAMES_UNCHOSEN || frames == FRAMES_MANAGED)
		put_table(own, &own->application,
			  "function of the application, with the libraries that it calls", options, page);
	if (frames == FRAMES_UNCHOSEN && !own->application.count && has_dependencies(own))
		page_line(page, STYLE_FAINT,
			  "No function looks like the application's; --application PATTERN picks them.");
	if (frames == FRAMES_UNCHOSEN)
		put_table(own, &own->libraries, "function of a library, with the native code that it calls",
			  options, page);
	threads_report_idle(own, options->limit, page);
}

static void write_functions(const struct own_code *own, const char *key, const struct own_functions *rows,
			    size_t limit, struct json *json)
{
	json_begin_array(json, key);
	for (size_t i = 0; i < limited(rows->count, limit); i++) {
		json_begin_object(json, NULL);
		function_write_json(&own->tally->profile->functions.items[rows->items[i].function], json);
		cost_write_json(rows->items[i].cost, json);
		json_uint(json, "inlined_self", rows->items[i].inlined);
		json_end_object(json);
	}
	json_end_array(json);
}

void own_report_json(const struct own_code *own, size_t limit, struct json *json)
{
	json_begin_object(json, "activities");
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		json_uint(json, activity_name(activity), own->activities[activity]);
	if (own->is_wall_time) {
		json_uint(json, "waiting", own->waiting);
		json_uint(json, "idle", own->idle);
	}
	json_end_object(json);
	json_bool(json, "collector_known", !own->tally->profile->hides_collector);
	write_functions(own, "application", &own->application, limit, json);
	write_functions(own, "libraries", &own->libraries, limit, json);
	threads_report_json(own, limit, json);
}
