/* One function in full: its compilations, its source lines and its instructions. */
#pragma once

#include "base/json.h"
#include "profile/annotation.h"
#include "profile/listing.h"
#include "profile/source.h"
#include "view/page.h"

#define ANNOTATE_DEFAULT_MIN_PERCENT 1.0

struct annotate_options {
	struct source_files *sources;
	enum disasm_syntax syntax;
	double min_percent; // Colder lines and instructions are folded.
	bool show_bytes;
	bool all_versions; // The default is those that matter.
	size_t version; // If not 0, only the one with this number, which must exist.
};

void annotate_report(const struct annotation *annotation, const struct annotate_options *options,
		     struct page *page);

/** Writes an object with every line and instruction. */
void annotate_report_json(const struct annotation *annotation, const struct annotate_options *options,
			  struct json *json);

/** The part of annotate_report that shows the instructions of one version. */
void annotate_listing(const struct annotation *annotation, const struct annotation_version *version,
		      const struct listing *listing, const struct annotate_options *options,
		      struct page *page);
