#include "view/diff_table.h"

#include "base/clock.h"
#include "base/text.h"

static const char *const side_names[DIFF_SIDES] = { "before", "after" };

static bool has_samples(const struct diff *diff, const struct diff_row *row)
{
	return diff_value(diff, row, DIFF_BEFORE) || diff_value(diff, row, DIFF_AFTER);
}

static void put_amount(const struct diff *diff, const struct diff_row *row, enum diff_side side,
		       struct page *page)
{
	const struct measure *measure = &diff->tally[side]->measure;
	double weight = (double)diff_value(diff, row, side) * (double)measure->quantum;
	if (measure->is_amount)
		page_put(page, STYLE_PLAIN, " %10s", amount_of(measure->kind, weight).text);
	else if (measure->is_time)
		page_put(page, STYLE_PLAIN, " %8.3f s", weight / (double)NS_PER_S);
	else
		page_put(page, STYLE_PLAIN, " %10.0f", weight);
}

static const char *verdict_of(const struct diff *diff, const struct diff_row *row)
{
	if (!row->change.significant)
		return "noise";
	if (!diff_value(diff, row, DIFF_BEFORE))
		return "new";
	if (!diff_value(diff, row, DIFF_AFTER))
		return "gone";
	return row->change.points > 0 ? "grew" : "shrank";
}

static void put_row(const struct diff *diff, const struct diff_row *row, struct page *page)
{
	enum style style = !row->change.significant ? STYLE_FAINT
			   : row->change.points > 0 ? STYLE_HOT
						    : STYLE_GOOD;
	page_put(page, style, "%+8.2f  %-7s", row->change.points, verdict_of(diff, row));
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		page_share(page, diff_value(diff, row, side), diff->tally[side]->measure.total, false);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		put_amount(diff, row, side, page);
	page_put(page, STYLE_PLAIN, "  ");
	page_function(page, row->function);
	page_end_line(page);
}

static void put_heading(const struct diff *diff, const char *const names[DIFF_SIDES], struct page *page)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		AUTO_FREE char *name = text_printable(names[side]);
		page_put(page, STYLE_TITLE, "%-7s", side_names[side]);
		page_put(page, STYLE_PLAIN, "%s: ", name);
		report_totals(diff->tally[side], page);
		report_warnings(diff->tally[side]->profile, page);
	}

	size_t compared = 0, significant = 0;
	vec_for_each(row, &diff->rows) {
		compared += has_samples(diff, row);
		significant += row->change.significant;
	}
	page_line(page, STYLE_PLAIN, "%zu of %zu function%s changed beyond sampling noise, in %s %s.",
		  significant, compared, plural(compared), diff->options.by_total ? "total" : "self",
		  diff->options.absolute ? "cost (change: in percent of all before)"
					 : "share (change: in percentage points)");
	page_end_line(page);
}

void diff_report(const struct diff *diff, const char *const names[DIFF_SIDES], size_t limit,
		 struct page *page)
{
	put_heading(diff, names, page);
	page_line(page, STYLE_TITLE, "%8s  %-7s%8s%8s %10s %10s  function", "change", "", "before", "after",
		  "before", "after");
	size_t shown = 0;
	vec_for_each(row, &diff->rows) {
		if (has_samples(diff, row) && (!limit || shown++ < limit))
			put_row(diff, row, page);
	}
	if (limit && shown > limit)
		page_line(page, STYLE_FAINT, "%8s  %zu more", "", shown - limit);
}

void diff_report_json(const struct diff *diff, size_t limit, struct json *json)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct tally *tally = diff->tally[side];
		json_begin_object(json, side_names[side]);
		json_uint(json, "samples", tally->profile->samples.count);
		json_string(json, "event", tally->measure.event);
		json_string(json, "unit", tally->measure.unit);
		json_uint(json, "total", tally->measure.total);
		json_end_object(json);
	}

	json_begin_array(json, "functions");
	for (size_t i = 0; i < limited(diff->rows.count, limit); i++) {
		const struct diff_row *row = &diff->rows.items[i];
		json_begin_object(json, NULL);
		function_write_json(row->function, json);
		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			json_begin_object(json, side_names[side]);
			cost_write_json(row->cost[side], json);
			json_end_object(json);
		}
		json_double(json, "change", row->change.points);
		json_double(json, "z", row->change.z);
		json_bool(json, "significant", row->change.significant);
		json_end_object(json);
	}
	json_end_array(json);
}
