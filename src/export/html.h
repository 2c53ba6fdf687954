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
};

/** Writes "codes", "listings" and "sources". */
void html_put_codes(struct html_writer *html, const struct export_options *options);
