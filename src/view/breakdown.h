/* For allocation and waits: the program's lines that caused them, and their classes, locks and holders. */
#pragma once

#include "base/json.h"
#include "view/page.h"

/** Adds nothing for other events. Each table has up to @p limit rows; 0 for all. */
void breakdown_report(const struct tally *tally, size_t limit, struct page *page);
void breakdown_report_json(const struct tally *tally, size_t limit, struct json *json);
