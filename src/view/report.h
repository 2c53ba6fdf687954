/* The hot functions of a profile, and the lines that head every report. */
#pragma once

#include "profile/own_code.h"
#include "profile/tiers.h"
#include "view/page.h"

/** What was sampled, in which tiers and for what, and any warning. */
void report_heading(const struct tier_usage *usage, const struct own_code *own, struct page *page);

/* Parts of that. */
void report_title(const struct profile *profile, struct page *page);
void report_totals(const struct tally *tally, struct page *page);
void report_tiers(const struct tier_usage *usage, struct page *page);
void report_warnings(const struct profile *profile, struct page *page);

/** A table of @p functions: the first @p limit, or all for 0. */
void report_functions(const struct tier_usage *usage, const struct function_list *functions, size_t limit,
		      struct page *page);

/** The row that ends such a table: @p count more functions, whose self is @p rest of @p total. */
void report_more_functions(const struct measure *measure, size_t count, uint64_t rest, uint64_t total,
			   struct page *page);

/* The heading and the table, as members of the open object. */
void report_heading_json(const struct tier_usage *usage, struct json *json);
void report_functions_json(const struct tier_usage *usage, const struct function_list *functions,
			   size_t limit, struct json *json);

/** Adds "tier" and "kind". */
void tier_write_json(const struct tier *tier, struct json *json);

static inline size_t limited(size_t count, size_t limit)
{
	return limit ? MIN(count, limit) : count;
}
