#include "view/explain.h"

#include "base/text.h"
#include "view/report.h"

enum { WIDTH = 100, INDENT = 8 };

/* Breaks lines at spaces. @p label begins the first, and the others line up after it. */
static void put_paragraph(struct page *page, int indent, const char *label, enum style style,
			  const char *text)
{
	size_t room = WIDTH - (size_t)indent - strlen(label);
	page_put(page, STYLE_GOOD, "%*s%s", indent, "", label);
	while (strlen(text) > room) {
		const char *space = memrchr(text, ' ', room + 1) ?: strchr(text, ' ');
		if (!space)
			break;
		page_line(page, style, "%.*s", (int)(space - text), text);
		page_put(page, style, "%*s", indent + (int)strlen(label), "");
		text = space + 1;
	}
	page_line(page, style, "%s", text);
}

static void put_place(const struct profile *profile, const struct finding_place *place, struct page *page)
{
	const struct profile_function *function = &profile->functions.items[place->frame.function];
	page_put(page, STYLE_PLAIN, "%*s", INDENT + 2, "");
	if (*function->file && place->frame.line)
		page_put(page, STYLE_SOURCE, "%s:%u  ", function->short_path, place->frame.line);
	else if (place->frame.line)
		page_put(page, STYLE_SOURCE, "line %u  ", place->frame.line);
	page_put(page, STYLE_PLAIN, "%s", function->name);
	if (*place->text)
		page_put(page, STYLE_FAINT, "  %s", place->text);
	page_end_line_of(page, place->frame.function);
}

static void put_finding(const struct profile *profile, const struct finding *finding, struct page *page)
{
	page_put(page, finding->share >= 0.1 ? STYLE_HOT : STYLE_WARM, "%*.1f%%  ", INDENT - 3,
		 100 * finding->share);
	page_put(page, STYLE_TITLE, "%s", finding->summary);
	page_line(page, STYLE_FAINT, "  [%s]", finding->kind);
	vec_for_each(place, &finding->places)
		put_place(profile, place, page);
	vec_for_each(sentence, &finding->evidence)
		put_paragraph(page, INDENT, "", STYLE_PLAIN, *sentence);
	put_paragraph(page, INDENT, "Try: ", STYLE_PLAIN, finding->advice);
	page_end_line(page);
}

static void put_heading(const struct profile *profile, const struct findings *findings, struct page *page)
{
	report_title(profile, page);
	if (!findings->list.count) {
		page_line(page, STYLE_PLAIN, "%s",
			  profile->samples.count ? "No findings: nothing that was recorded slows it much. "
						   "`jitsight report` shows where the time goes."
						 : "No findings: there are no samples.");
	} else if (findings->cpu_ns > 0) {
		page_put(page, STYLE_PLAIN, "Each share is roughly what a fix could save, of %s on a CPU",
			 amount_of(STREAM_CPU, findings->cpu_ns).text);
		if (findings->lock_ns > 0)
			page_put(page, STYLE_PLAIN, " and %s waiting for locks",
				 amount_of(STREAM_LOCK, findings->lock_ns).text);
		page_line(page, STYLE_PLAIN, ".");
	} else {
		page_line(page, STYLE_PLAIN,
			  "There are no samples of CPU time, so shares assume one busy thread.");
	}
	page_end_line(page);
}

void explain_report(const struct profile *profile, const struct findings *findings, struct page *page)
{
	put_heading(profile, findings, page);
	vec_for_each(finding, &findings->list)
		put_finding(profile, finding, page);
	vec_for_each(note, &findings->notes)
		put_paragraph(page, 0, "", STYLE_PLAIN, *note);
	vec_for_each(note, &profile->notes) {
		if (note->warning)
			page_line(page, STYLE_WARM, "Warning: %s", note->text);
	}
}

static void write_frame(const struct profile *profile, struct profile_frame frame, struct json *json)
{
	const struct profile_function *function =
		frame.function == PROFILE_NONE ? NULL : &profile->functions.items[frame.function];
	json_string(json, "function", function ? function->name : "");
	json_string(json, "file", function ? function->file : "");
	json_uint(json, "line", frame.line);
}

static void write_place(const struct profile *profile, const struct finding_place *place, struct json *json)
{
	json_begin_object(json, NULL);
	write_frame(profile, place->frame, json);
	json_string(json, "text", place->text);
	json_end_object(json);
}

static void write_finding(const struct profile *profile, const struct finding *finding, struct json *json)
{
	json_begin_object(json, NULL);
	json_string(json, "kind", finding->kind);
	write_frame(profile, finding->frame, json);
	json_string(json, "reason", finding->reason);
	json_double(json, "share", finding->share);
	json_string(json, "summary", finding->summary);
	JSON_ARRAY(json, "evidence", sentence, &finding->evidence, json_string(json, NULL, *sentence));
	JSON_ARRAY(json, "places", place, &finding->places, write_place(profile, place, json));
	json_string(json, "advice", finding->advice);
	json_end_object(json);
}

void explain_report_json(const struct profile *profile, const struct findings *findings, struct json *json)
{
	JSON_ARRAY(json, "findings", finding, &findings->list, write_finding(profile, finding, json));
	JSON_ARRAY(json, "notes", note, &findings->notes, json_string(json, NULL, *note));
	JSON_ARRAY(json, "missing_events", name, &findings->missing_events, json_string(json, NULL, *name));
}
