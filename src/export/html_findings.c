/* What the viewer shows besides samples: markers, findings, and the overview of events. */
#include "base/clock.h"
#include "export/html.h"
#include "profile/findings.h"
#include "view/markers.h"
#include "view/overview.h"

/* No sample need have the function. */
static int64_t show_frame(struct html_writer *html, struct profile_frame frame)
{
	if (frame.function != PROFILE_NONE)
		html_want_lines_near(html, frame);
	return used_include(&html->used.functions, frame.function);
}

static uint32_t describe(struct html_writer *html, const struct profile_marker *marker)
{
	const struct profile *profile = html->profile;
	AUTO_FREE char *labels = marker_describe(profile, marker);
	if (!marker_is(marker, MARKER_NOT_INLINED) || marker->stack == PROFILE_NONE)
		return intern_string(&html->strings, labels);
	const char *callee = profile->functions.items[marker_frame(profile, marker).function].label;
	AUTO_FREE char *text = xasprintf("%s: %s", callee, labels);
	return intern_string(&html->strings, text);
}

static void put_markers(struct html_writer *html)
{
	const struct profile *profile = html->profile;
	struct json *json = &html->json;
	json_begin_object(json, "markers");
	PUT_COLUMN(json, "time_us", marker, &profile->markers, marker->time_ns / NS_PER_US);
	PUT_COLUMN(json, "duration_us", marker, &profile->markers, marker->duration_ns / NS_PER_US);
	PUT_COLUMN(json, "count", marker, &profile->markers, marker_count(profile, marker));
	PUT_COLUMN(json, "kind", marker, &profile->markers, intern_string(&html->strings, marker->kind));
	PUT_COLUMN(json, "text", marker, &profile->markers, describe(html, marker));
	PUT_COLUMN(json, "process", marker, &profile->markers,
		   used_include(&html->used.processes, marker->process));
	PUT_COLUMN(json, "function", marker, &profile->markers,
		   show_frame(html, marker_site(profile, marker)));
	PUT_COLUMN(json, "line", marker, &profile->markers, marker_site(profile, marker).line);
	json_end_object(json);
}

static void put_place(struct html_writer *html, const struct finding_place *place)
{
	json_begin_object(&html->json, NULL);
	json_int(&html->json, "function", show_frame(html, place->frame));
	json_uint(&html->json, "line", place->frame.line);
	json_string(&html->json, "text", place->text);
	json_end_object(&html->json);
}

static void put_finding(struct html_writer *html, const struct finding *finding)
{
	struct json *json = &html->json;
	json_begin_object(json, NULL);
	json_string(json, "kind", finding->kind);
	json_double(json, "share", finding->share);
	json_string(json, "summary", finding->summary);
	json_string(json, "advice", finding->advice);
	JSON_ARRAY(json, "evidence", sentence, &finding->evidence, json_string(json, NULL, *sentence));
	JSON_ARRAY(json, "places", place, &finding->places, put_place(html, place));
	json_end_object(json);
}

static void put_overview_row(struct html_writer *html, const struct overview *overview, uint32_t function)
{
	struct json *json = &html->json;
	json_begin_object(json, NULL);
	json_int(json, "function", used_include(&html->used.functions, function));
	json_begin_object(json, "percent");
	vec_for_each(column, &overview->columns)
		json_double(json, column->event.stream.event, overview_percent(column, function));
	json_end_object(json);
	json_end_object(json);
}

void html_put_findings(struct html_writer *html)
{
	struct json *json = &html->json;
	put_markers(html);
	SCOPED(findings) findings = findings_create(html->profile);
	JSON_ARRAY(json, "findings", finding, &findings->list, put_finding(html, finding));
	JSON_ARRAY(json, "finding_notes", note, &findings->notes, json_string(json, NULL, *note));
	AUTO_OVERVIEW overview = overview_of(html->profile);
	JSON_ARRAY(json, "overview", function, &overview.functions,
		   put_overview_row(html, &overview, *function));
}
