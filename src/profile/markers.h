/* What a profile's markers say, singly and added up. docs/dev/format.md describes each kind. */
#pragma once

#include "base/marker_kinds.h"
#include "profile/profile.h"

static inline bool marker_is(const struct profile_marker *marker, const char *kind)
{
	return strcmp(marker->kind, kind) == 0;
}

/** Whether it tells of a state that holds from then on. A recording has each such marker only once. */
bool marker_is_lasting(const struct profile_marker *marker);

/** The value of a label, or "". */
const char *marker_label(const struct profile *profile, const struct profile_marker *marker,
			 const char *name);

/** The same as a number, or 0. */
uint64_t marker_number(const struct profile *profile, const struct profile_marker *marker, const char *name);

/** How many things it stands for; at least 1. Its duration is their sum. */
uint64_t marker_count(const struct profile *profile, const struct profile_marker *marker);

/* For each of these, the function is PROFILE_NONE if the marker's stack has no such frame. */

/** The innermost frame: what the marker is about. */
struct profile_frame marker_frame(const struct profile *profile, const struct profile_marker *marker);
struct profile_frame marker_caller(const struct profile *profile, const struct profile_marker *marker);

/** The line to look at: the call for a refusal to inline, and otherwise the innermost frame. */
struct profile_frame marker_site(const struct profile *profile, const struct profile_marker *marker);

/* Markers that are alike. */
struct marker_sum {
	const struct profile_marker *first; // In the profile.
	uint64_t count, duration_ns;
	uint64_t longest_ns; // Where a marker stands for several, their mean is all that is known.
};

/* The longest in all comes first, then the most frequent. */
struct marker_sums {
	struct marker_sum *items;
	size_t count, capacity;
};

#define AUTO_MARKER_SUMS AUTO_FREE struct marker_sums

struct marker_sums markers_by_kind(const struct profile *profile);

/** Those of one kind, innermost frame, site, reason, property, collector, compiler and heap are alike. */
struct marker_sums markers_by_cause(const struct profile *profile);

/** Such as "34 gc (120 ms), 19 deopt", or "". The caller frees it. */
char *markers_in_brief(const struct profile *profile);
