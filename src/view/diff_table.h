/* A comparison of two profiles as a table of functions. */
#pragma once

#include "profile/diff.h"
#include "view/report.h"

/** @param limit On the rows; 0 for none. */
void diff_report(const struct diff *diff, const char *const names[DIFF_SIDES], size_t limit,
		 struct page *page);

/** Adds "before", "after" and "functions" to the open object. */
void diff_report_json(const struct diff *diff, size_t limit, struct json *json);
