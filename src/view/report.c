#include "view/report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "profile/advice.h"
#include "profile/markers.h"
#include "profile/title.h"
#include "view/info.h"
#include "view/own_tables.h"

enum { MAX_WARNINGS = 8, MAX_TIERS_IN_HEADING = 6 };

/* A function's other tiers are worth a mark once they hold this much of it. */
static const double MIXED_SHARE = 0.1;

void report_title(const struct profile *profile, struct page *page)
{
	if (!profile->runs.count || !*profile->runs.items[0].command)
		return;
	AUTO_FREE char *title = title_of_command(profile->runs.items[0].command);
	page_put(page, STYLE_TITLE, "%s", title);
	if (profile->runs.count > 1)
		page_put(page, STYLE_FAINT, "  (the first of %zu recordings)", profile->runs.count);
	page_end_line(page);
}

void report_totals(const struct tally *tally, struct page *page)
{
	const struct profile *profile = tally->profile;
	CLEANUP(map_deinit) struct map threads = { 0 };
	AUTO_FREE bool *is_sampled = xcalloc(profile->threads.count, sizeof(*is_sampled));
	double weight = 0;
	samples_for_each(sample, &profile->samples) {
		is_sampled[sample->thread] = true;
		weight += (double)sample->weight;
	}
	for (size_t i = 0; i < profile->threads.count; i++) {
		if (is_sampled[i])
			map_insert(&threads, (uint32_t)profile->threads.items[i].tid);
	}

	// One that stands for several periods counts as that many in the rows, and so it does here.
	const struct measure *measure = &tally->measure;
	uint64_t samples = strcmp(measure->unit, "samples") == 0 ? measure->total : profile->samples.count;
	page_put(page, STYLE_PLAIN, "%" PRIu64 " sample%s", samples, plural(samples));
	if (samples != profile->samples.count)
		page_put(page, STYLE_PLAIN, " (%zu taken)", profile->samples.count);
	if (!profile->samples.count) {
		page_line(page, STYLE_PLAIN, "%s%s", *measure->event ? " of " : "", measure->event);
		return;
	}
	if (measure->is_amount)
		page_put(page, STYLE_PLAIN, ", %s of %s", amount_of(measure->kind, weight).text,
			 measure->event);
	else if (measure->is_time)
		page_put(page, STYLE_PLAIN, ", %.2f s of %s", weight / (double)NS_PER_S, measure->event);
	else
		page_put(page, STYLE_PLAIN, ", %.0f %s", weight, measure->event);
	page_put(page, STYLE_PLAIN, ", in %zu thread%s", threads.count, plural(threads.count));
	page_end_line(page);
}

void report_tiers(const struct tier_usage *usage, struct page *page)
{
	const struct tally *tally = usage->tally;
	for (size_t i = 0; i < MIN(usage->shares.count, MAX_TIERS_IN_HEADING); i++) {
		const struct tier_share *share = &usage->shares.items[i];
		page_put(page, STYLE_PLAIN, "%s%s %.1f%%", i ? ", " : "",
			 tier_name(&tally->profile->tiers.items[share->tier]),
			 measure_percent(&tally->measure, share->self));
	}
	page_end_line(page);
}

void report_warnings(const struct profile *profile, struct page *page)
{
	size_t warnings = 0;
	vec_for_each(note, &profile->notes) {
		if (note->warning && warnings++ < MAX_WARNINGS)
			page_line(page, STYLE_WARM, "Warning: %s", note->text);
	}
	if (warnings > MAX_WARNINGS)
		page_line(page, STYLE_WARM, "`jitsight info` shows %zu more.", warnings - MAX_WARNINGS);
	struct health health = health_of(profile);
	struct advice advice = advice_for(profile, &health);
	vec_for_each(sentence, &advice)
		page_line(page, STYLE_WARM, "%s", *sentence);
}

void report_heading(const struct tier_usage *usage, const struct own_code *own, struct page *page)
{
	report_title(usage->tally->profile, page);
	report_totals(usage->tally, page);
	if (usage->shares.count)
		report_tiers(usage, page);
	own_report_activities(own, page);
	AUTO_FREE char *markers = markers_in_brief(usage->tally->profile);
	if (*markers)
		page_line(page, STYLE_PLAIN, "Markers: %s", markers);
	report_warnings(usage->tally->profile, page);
	page_end_line(page);
}

/* The main tier, marked if the function was inlined there or also ran in others. The caller frees it. */
static char *describe_tier(const struct tier_usage *usage, uint32_t function)
{
	struct tier_uses uses = tier_usage_find(usage, function);
	const struct tier_use *first = uses.items;
	if (!first || usage->tally->profile->functions.items[function].kind == NAME_OBJECT)
		return xstrdup("");
	uint64_t all = 0, elsewhere = 0;
	vec_for_each(use, &uses) {
		uint64_t value = first->cost.self ? use->cost.self : use->cost.total;
		all += value;
		elsewhere += use->tier == first->tier ? 0 : value;
	}
	return xasprintf("%s%s%s", tier_name(&usage->tally->profile->tiers.items[first->tier]),
			 (double)elsewhere >= MIXED_SHARE * (double)all ? "+" : "",
			 first->inlined ? " inlined" : "");
}

void report_more_functions(const struct measure *measure, size_t count, uint64_t rest, uint64_t total,
			   struct page *page)
{
	page_share(page, rest, total, false);
	page_put(page, STYLE_PLAIN, "%8s %9s  ", "", measure_format(measure, rest).text);
	page_line(page, STYLE_FAINT, "in %zu more", count);
}

void report_functions(const struct tier_usage *usage, const struct function_list *functions, size_t limit,
		      struct page *page)
{
	const struct tally *tally = usage->tally;
	size_t shown = limited(functions->count, limit);
	int tier_width = (int)strlen("tier");
	for (size_t i = 0; i < shown; i++) {
		AUTO_FREE char *tier = describe_tier(usage, functions->items[i]);
		tier_width = MAX(tier_width, (int)strlen(tier));
	}

	page_line(page, STYLE_TITLE, "%8s%8s %9s  %-*s  function", "self", "total",
		  measure_title(&tally->measure), tier_width, "tier");
	for (size_t i = 0; i < shown; i++) {
		uint32_t function = functions->items[i];
		AUTO_FREE char *tier = describe_tier(usage, function);
		page_share(page, tally->functions[function].self, tally->measure.total, true);
		page_share(page, tally->functions[function].total, tally->measure.total, false);
		page_put(page, STYLE_PLAIN, " %9s  ",
			 measure_format(&tally->measure, tally->functions[function].self).text);
		page_put(page, STYLE_SOURCE, "%-*s  ", tier_width, tier);
		page_function(page, &tally->profile->functions.items[function]);
		page_end_line_of(page, function);
	}
	if (shown == functions->count)
		return;

	uint64_t rest = 0;
	for (size_t i = shown; i < functions->count; i++)
		rest += tally->functions[functions->items[i]].self;
	report_more_functions(&tally->measure, functions->count - shown, rest, tally->measure.total, page);
}

void tier_write_json(const struct tier *tier, struct json *json)
{
	json_string(json, "tier", tier_name(tier));
	json_string(json, "kind", code_kind_name(tier->kind));
}

void report_heading_json(const struct tier_usage *usage, struct json *json)
{
	const struct tally *tally = usage->tally;
	struct health health = health_of(tally->profile);
	info_json_health(json, &health);
	json_string(json, "event", tally->measure.event);
	json_string(json, "unit", tally->measure.unit);
	json_uint(json, "total", tally->measure.total);

	json_begin_array(json, "tiers");
	vec_for_each(share, &usage->shares) {
		json_begin_object(json, NULL);
		tier_write_json(&tally->profile->tiers.items[share->tier], json);
		json_uint(json, "self", share->self);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_uses(const struct tier_usage *usage, uint32_t function, struct json *json)
{
	struct tier_uses uses = tier_usage_find(usage, function);
	json_begin_array(json, "tiers");
	vec_for_each(use, &uses) {
		json_begin_object(json, NULL);
		tier_write_json(&usage->tally->profile->tiers.items[use->tier], json);
		json_bool(json, "inlined", use->inlined);
		cost_write_json(use->cost, json);
		json_end_object(json);
	}
	json_end_array(json);
}

void report_functions_json(const struct tier_usage *usage, const struct function_list *functions,
			   size_t limit, struct json *json)
{
	json_begin_array(json, "functions");
	for (size_t i = 0; i < limited(functions->count, limit); i++) {
		uint32_t function = functions->items[i];
		json_begin_object(json, NULL);
		function_write_json(&usage->tally->profile->functions.items[function], json);
		cost_write_json(usage->tally->functions[function], json);
		write_uses(usage, function, json);
		json_end_object(json);
	}
	json_end_array(json);
}
