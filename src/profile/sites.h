/*
 * Where in the user's program the samples were taken.
 *
 * The leaf of an allocation or a wait is mostly a library's: Arrays.copyOf, LockSupport.park, futex. A
 * stack's site is its innermost frame that is not. A managed frame is preferred to any native one, and where
 * the stack has none of the application's, one of a dependency or else of the language's library will do.
 */
#pragma once

#include "profile/measure.h"

enum site_scope {
	SITE_IN_APPLICATION,
	SITE_IN_PROGRAM, // A dependency will do as well: a finding names the line that would have to change.
};

/** The site of each of the profile's stacks, for site_at. */
struct packed_table sites_of_stacks(const struct profile *profile, enum site_scope scope);

static inline struct profile_frame site_at(const struct packed_table *sites, uint32_t stack)
{
	return (struct profile_frame){ packed_get(sites, stack, 0), packed_get(sites, stack, 1) };
}

struct site_sum {
	struct profile_frame site;
	uint32_t object; // The function that says what was allocated or waited for, or PROFILE_NONE.
	uint64_t value;
	bool is_in_program; // The site is the application's, or if none is, a dependency's.
};

/* Largest first. */
struct site_sums {
	struct site_sum *items;
	size_t count, capacity;
};

#define AUTO_SITE_SUMS AUTO_FREE struct site_sums

enum site_grouping { SITES_BY_FUNCTION, SITES_BY_LINE, SITES_BY_LINE_AND_OBJECT };

struct site_sums sites_add_up(const struct profile *profile, const struct measure *measure,
			      enum site_grouping grouping);

/**
 * Off the CPU, a runtime's idle threads outweigh the program. This removes the sites of that event that are
 * not in the program, unless it has no others. @return Their sum.
 */
uint64_t sites_drop_idle(const struct measure *measure, struct site_sums *sums);
