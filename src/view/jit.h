/* The JIT view: time by tier, and the hot functions that were compiled again and again, or not at all. */
#pragma once

#include "view/report.h"

/** @param limit On each list of functions; 0 for none. */
void jit_report(const struct tier_usage *usage, size_t limit, struct page *page);

/** Adds "recompiled" and "interpreted" to the open object. */
void jit_report_json(const struct tier_usage *usage, size_t limit, struct json *json);
