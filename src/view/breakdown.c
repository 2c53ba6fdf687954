#include "view/breakdown.h"

#include "base/marker_kinds.h"
#include "profile/sites.h"
#include "view/report.h"

/* The labels that each kind of event is split by. */
static const struct label_table {
	enum stream_kind kind;
	const char *label, *title;
} label_tables[] = {
	{ STREAM_ALLOCATION, LABEL_CLASS, "class" },
	{ STREAM_LOCK, LABEL_LOCK, "lock" },
	{ STREAM_LOCK, LABEL_HOLDER, "thread that held the lock" },
	{ STREAM_OFF_CPU, LABEL_WAIT, "kind of wait" },
};

struct label_sum {
	const char *text; // "" for the samples that lack the label.
	uint64_t value;
};

struct label_sums {
	struct label_sum *items;
	size_t count, capacity;
};

static int largest_first(const void *left, const void *right)
{
	const struct label_sum *a = left, *b = right;
	return COMPARE(b->value, a->value) ?: strcmp(a->text, b->text);
}

/* Empty if the table is for another event, or no sample has its label. */
static struct label_sums add_up(const struct tally *tally, const struct label_table *table)
{
	struct label_sums sums = { 0 };
	if (table->kind != tally->measure.kind)
		return sums;
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	samples_for_each(sample, &tally->profile->samples) {
		const char *text = profile_sample_label(tally->profile, sample, table->label);
		uint32_t id = intern_string(&ids, text);
		if (id >= sums.count)
			vec_push(&sums, (struct label_sum){ text });
		sums.items[id].value += measure_value(&tally->measure, sample);
	}
	if (sums.count == 1 && !*sums.items[0].text)
		sums.count = 0;
	vec_sort(&sums, largest_first);
	return sums;
}

static void put_title(const struct measure *measure, const char *title, struct page *page)
{
	page_line(page, STYLE_TITLE, "%8s %9s  %s", "share", measure_title(measure), title);
}

static void put_value(const struct measure *measure, uint64_t value, struct page *page)
{
	page_share(page, value, measure->total, true);
	page_put(page, STYLE_PLAIN, " %9s  ", measure_format(measure, value).text);
}

static void put_rest(size_t count, size_t limit, struct page *page)
{
	if (limited(count, limit) < count)
		page_line(page, STYLE_FAINT, "%20sand %zu more", "", count - limit);
}

static void put_sites(const struct tally *tally, size_t limit, struct page *page)
{
	const struct profile *profile = tally->profile;
	AUTO_SITE_SUMS sums = sites_add_up(profile, &tally->measure, SITES_BY_LINE_AND_OBJECT);
	uint64_t idle = sites_drop_idle(&tally->measure, &sums);
	put_title(&tally->measure, "line of the program, with the libraries that it calls", page);
	for (size_t i = 0; i < limited(sums.count, limit); i++) {
		const struct site_sum *sum = &sums.items[i];
		put_value(&tally->measure, sum->value, page);
		page_frame(page, profile, sum->site);
		if (sum->object != PROFILE_NONE && sum->object != sum->site.function)
			page_put(page, STYLE_SOURCE, "  %s", profile->functions.items[sum->object].name);
		page_end_line_of(page, sum->site.function);
	}
	put_rest(sums.count, limit, page);
	if (idle) {
		put_value(&tally->measure, idle, page);
		page_line(page, STYLE_FAINT, "in stacks with no frame of the program, such as idle threads");
	}
	page_end_line(page);
}

static void put_labels(const struct tally *tally, const struct label_table *table, size_t limit,
		       struct page *page)
{
	AUTO_FREE struct label_sums sums = add_up(tally, table);
	if (!sums.count)
		return;
	put_title(&tally->measure, table->title, page);
	for (size_t i = 0; i < limited(sums.count, limit); i++) {
		const struct label_sum *sum = &sums.items[i];
		put_value(&tally->measure, sum->value, page);
		page_line(page, *sum->text ? STYLE_PLAIN : STYLE_FAINT, "%s",
			  *sum->text ? sum->text : "(not known)");
	}
	put_rest(sums.count, limit, page);
	page_end_line(page);
}

void breakdown_report(const struct tally *tally, size_t limit, struct page *page)
{
	if (!tally->measure.is_amount || !tally->measure.total)
		return;
	put_sites(tally, limit, page);
	for (size_t i = 0; i < ARRAY_SIZE(label_tables); i++)
		put_labels(tally, &label_tables[i], limit, page);
}

static void write_sites(const struct tally *tally, size_t limit, struct json *json)
{
	const struct profile *profile = tally->profile;
	AUTO_SITE_SUMS sums = sites_add_up(profile, &tally->measure, SITES_BY_LINE_AND_OBJECT);
	json_begin_array(json, "sites");
	for (size_t i = 0; i < limited(sums.count, limit); i++) {
		const struct site_sum *sum = &sums.items[i];
		json_begin_object(json, NULL);
		frame_write_json(profile, sum->site, json);
		json_string(json, "leaf",
			    sum->object == PROFILE_NONE ? "" : profile->functions.items[sum->object].name);
		json_uint(json, "total", sum->value);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_labels(const struct tally *tally, const struct label_table *table, size_t limit,
			 struct json *json)
{
	AUTO_FREE struct label_sums sums = add_up(tally, table);
	if (!sums.count)
		return;
	json_begin_array(json, table->label);
	for (size_t i = 0; i < limited(sums.count, limit); i++) {
		json_begin_object(json, NULL);
		json_string(json, "value", sums.items[i].text);
		json_uint(json, "total", sums.items[i].value);
		json_end_object(json);
	}
	json_end_array(json);
}

void breakdown_report_json(const struct tally *tally, size_t limit, struct json *json)
{
	if (!tally->measure.is_amount)
		return;
	write_sites(tally, limit, json);
	json_begin_object(json, "labels");
	for (size_t i = 0; i < ARRAY_SIZE(label_tables); i++)
		write_labels(tally, &label_tables[i], limit, json);
	json_end_object(json);
}
