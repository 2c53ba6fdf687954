#include "view/markers.h"

#include <inttypes.h>

#include "base/clock.h"
#include "view/report.h"

enum { KIND_WIDTH = 12, TIME_WIDTH = 10 };

char *marker_describe(const struct profile *profile, const struct profile_marker *marker)
{
	const char *reason = marker_label(profile, marker, LABEL_REASON);
	struct buffer text = { 0 };
	buffer_printf(&text, "%s", reason);
	const char *separator = *reason ? " (" : "(", *end = "";
	vec_for_each(label, &profile->label_sets.items[marker->labels]) {
		if (strcmp(label->name, LABEL_REASON) == 0 || strcmp(label->name, LABEL_COUNT) == 0)
			continue;
		buffer_printf(&text, "%s%s %s", separator, label->name, label->value);
		separator = ", ";
		end = ")";
	}
	buffer_printf(&text, "%s", end);
	return buffer_text(&text);
}

static void put_duration(struct page *page, uint64_t ns)
{
	AUTO_FREE char *text = ns ? xasprintf("%.2f ms", (double)ns / (double)NS_PER_MS) : xstrdup("");
	page_put(page, STYLE_PLAIN, " %*s", TIME_WIDTH, text);
}

/* Ends the row. */
static void put_cause(const struct profile *profile, const struct profile_marker *marker, struct page *page)
{
	struct profile_frame frame = marker_frame(profile, marker), site = marker_site(profile, marker);
	AUTO_FREE char *description = marker_describe(profile, marker);
	page_put(page, STYLE_SOURCE, "  %-*s  ", KIND_WIDTH, marker->kind);
	if (marker_is(marker, MARKER_NOT_INLINED) && site.function != PROFILE_NONE) {
		page_put(page, STYLE_PLAIN, "%s into ", profile->functions.items[frame.function].name);
		frame = site;
	}
	if (frame.function != PROFILE_NONE) {
		page_frame(page, profile, frame);
		page_put(page, STYLE_PLAIN, "  ");
	}
	page_put(page, STYLE_PLAIN, "%s", description);
	page_end_line_of(page, frame.function);
}

static void put_rest(struct page *page, size_t count, size_t limit)
{
	if (limited(count, limit) < count)
		page_line(page, STYLE_FAINT, "and %zu more; -n 0 lists all", count - limit);
}

static void put_sums(const struct profile *profile, bool by_cause, size_t limit, struct page *page)
{
	AUTO_MARKER_SUMS sums = (by_cause ? markers_by_cause : markers_by_kind)(profile);
	page_line(page, STYLE_TITLE, "%9s %*s %*s  %-*s  %s", "count", TIME_WIDTH, "time", TIME_WIDTH,
		  "longest", KIND_WIDTH, "kind", by_cause ? "where and why" : "");
	for (size_t i = 0; i < limited(sums.count, limit); i++) {
		const struct marker_sum *sum = &sums.items[i];
		page_put(page, STYLE_PLAIN, "%9" PRIu64, sum->count);
		put_duration(page, sum->duration_ns);
		put_duration(page, sum->longest_ns);
		if (by_cause)
			put_cause(profile, sum->first, page);
		else
			page_line(page, STYLE_SOURCE, "  %s", sum->first->kind);
	}
	put_rest(page, sums.count, limit);
	page_end_line(page);
}

void markers_report(const struct profile *profile, size_t limit, struct page *page)
{
	if (!profile->markers.count) {
		page_line(page, STYLE_PLAIN, "No markers. `record -e jit` watches for all kinds.");
		return;
	}
	put_sums(profile, false, 0, page);
	put_sums(profile, true, limit, page);

	page_line(page, STYLE_TITLE, "%9s %*s %*s  %-*s  where and why", "count", TIME_WIDTH, "at",
		  TIME_WIDTH, "length", KIND_WIDTH, "kind");
	for (size_t i = 0; i < limited(profile->markers.count, limit); i++) {
		const struct profile_marker *marker = &profile->markers.items[i];
		page_put(page, STYLE_PLAIN, "%9" PRIu64 " %*.3f s", marker_count(profile, marker),
			 TIME_WIDTH - 2, (double)marker->time_ns / (double)NS_PER_S);
		put_duration(page, marker->duration_ns);
		put_cause(profile, marker, page);
	}
	put_rest(page, profile->markers.count, limit);
}

void marker_sum_write_json(const struct profile *profile, const struct marker_sum *sum, struct json *json)
{
	const struct profile_marker *marker = sum->first;
	json_string(json, "kind", marker->kind);
	json_uint(json, "start_ns", marker->time_ns);
	json_uint(json, "duration_ns", sum->duration_ns);
	json_uint(json, "count", sum->count);
	json_string(json, "reason", marker_label(profile, marker, LABEL_REASON));
	frame_write_json(profile, marker_frame(profile, marker), json);
	json_begin_object(json, "caller");
	frame_write_json(profile, marker_caller(profile, marker), json);
	json_end_object(json);
	json_begin_object(json, "labels");
	vec_for_each(label, &profile->label_sets.items[marker->labels])
		json_string(json, label->name, label->value);
	json_end_object(json);
}

void marker_write_json(const struct profile *profile, const struct profile_marker *marker, struct json *json)
{
	const struct profile_thread *thread =
		marker->thread == PROFILE_NONE ? NULL : &profile->threads.items[marker->thread];
	marker_sum_write_json(
		profile, &(struct marker_sum){ marker, marker_count(profile, marker), marker->duration_ns },
		json);
	json_int(json, "pid", profile->processes.items[marker->process].pid);
	json_int(json, "tid", thread ? thread->tid : 0);
	json_string(json, "thread", thread ? thread->name : "");
}

void markers_report_json(const struct profile *profile, size_t limit, struct json *json)
{
	json_begin_array(json, "markers");
	for (size_t i = 0; i < limited(profile->markers.count, limit); i++) {
		json_begin_object(json, NULL);
		marker_write_json(profile, &profile->markers.items[i], json);
		json_end_object(json);
	}
	json_end_array(json);
}
