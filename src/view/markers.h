/* What happened besides the samples: pauses, deoptimizations, and what the compilers refused to do. */
#pragma once

#include "base/json.h"
#include "profile/markers.h"
#include "view/page.h"

/** Sums by kind and by cause, and the markers in time order. Each list has up to @p limit rows; 0 for all. */
void markers_report(const struct profile *profile, size_t limit, struct page *page);
void markers_report_json(const struct profile *profile, size_t limit, struct json *json);

/** A marker's labels in a few words: "hot method too big (size 348, limit 325)". The caller frees it. */
char *marker_describe(const struct profile *profile, const struct profile_marker *marker);

/** Adds all about a marker as members of the open object. */
void marker_write_json(const struct profile *profile, const struct profile_marker *marker, struct json *json);

/** Likewise for several: the first of them, with the count and duration of all, and no thread. */
void marker_sum_write_json(const struct profile *profile, const struct marker_sum *sum, struct json *json);
