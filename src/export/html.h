/* What the parts of the HTML export share. web/data.js describes the JSON that they write. */
#pragma once

#include "base/json.h"
#include "export/exporter.h"
#include "export/used.h"
#include "profile/measure.h"

/* The viewer in one piece, from scripts/embed-viewer. The JSON follows it. */
extern const unsigned char viewer_page[];

struct html_writer {
	struct json json;
	const struct profile *profile;
	struct used used;
	struct intern_table strings; // The JSON refers to these by number, and ends with them.
	struct map lines; // Those whose text is wanted: pairs of the file's string and the line.
};

/* Writes @p value for each @p item of @p vec, as the difference from the one before. */
#define PUT_COLUMN(json, key, item, vec, value) \
	do { \
		int64_t last_ = 0; \
		JSON_ARRAY(json, key, item, vec, put_difference(json, (int64_t)(value), &last_)); \
	} while (0)

static inline void put_difference(struct json *json, int64_t value, int64_t *last)
{
	json_int(json, NULL, (int64_t)((uint64_t)value - (uint64_t)*last));
	*last = value;
}

void html_want_lines_near(struct html_writer *html, struct profile_frame frame);

/** Writes "markers", "findings", "finding_notes" and "overview", which may use more functions and processes.
 */
void html_put_findings(struct html_writer *html);

/** Writes "codes", "no_code", "listings" and "sources". */
void html_put_codes(struct html_writer *html, const struct export_options *options);
