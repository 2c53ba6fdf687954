/* The markers of the Firefox export: sampled compilations, and the profile's own markers. */
#pragma once

#include "base/json.h"
#include "export/sample_group.h"

/* A category is a tier, after one for all else that the profiler insists on. */
enum { FIREFOX_OTHER_CATEGORY, FIREFOX_FIRST_TIER_CATEGORY };

/* One of the two pointers is set. */
struct firefox_marker {
	const struct profile_code *code;
	const struct profile_marker *marker;
	int64_t stack_row; // In the thread's table, if the marker has a stack.
};

struct firefox_markers {
	struct firefox_marker *items;
	size_t count, capacity;
};

/**
 * For each of the profile's markers, the thread that is to show it, or PROFILE_NONE if its process has none.
 * The profiler hides idle threads, so one whose own is not among @p threads goes to the busiest of its
 * process. The caller frees it.
 */
uint32_t *firefox_place_markers(const struct profile *profile, const struct sample_groups *threads);

/** Adds a thread's "markers". @p strings is its string table. */
void firefox_put_markers(struct json *json, const struct profile *profile,
			 const struct firefox_markers *markers, struct intern_table *strings);

/** Adds "markerSchema". */
void firefox_put_marker_schema(struct json *json);
