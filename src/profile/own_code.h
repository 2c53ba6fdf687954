/*
 * The answer to "what in my code is slow?": the time by activity, and the language's functions with the time
 * of what they call. Of wall time, the functions have only the samples that are not idle.
 */
#pragma once

#include "profile/lookup.h"

struct own_function {
	uint32_t function;
	struct cost cost;
	uint64_t inlined; // The part of its self cost that may be of a function that was inlined into it.
};

struct own_functions {
	struct own_function *items;
	size_t count, capacity;
};

struct own_code {
	const struct tally *tally;
	bool is_wall_time;

	// These add up to the measure's total.
	uint64_t activities[ACTIVITY_COUNT];
	uint64_t waiting, idle; // Only of wall time.

	struct own_functions application; // Self is where it is the innermost of the application's.
	struct own_functions
		libraries; // The language's others. Self is where it is the innermost managed one.
};

/** @p tally must outlive the result. */
struct own_code *own_code_create(const struct tally *tally, enum function_order order);
void own_code_destroy(struct own_code *own);
DEFINE_SCOPED(own_code);

/** What the functions' costs are shares of. */
static inline uint64_t own_code_total(const struct own_code *own)
{
	return own->tally->measure.total - own->idle;
}
