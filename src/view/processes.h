/* Which programs and containers the samples are from. */
#pragma once

#include "base/json.h"
#include "view/page.h"

/** A table of the first @p limit, or all for 0. */
void processes_report(const struct tally *tally, size_t limit, struct page *page);

/** The same, as a member of the open object. */
void processes_report_json(const struct tally *tally, size_t limit, struct json *json);
