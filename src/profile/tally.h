/* The samples of a profile, added up by function, by location and by compilation. See measure.h. */
#pragma once

#include "profile/markers.h"
#include "profile/measure.h"
#include "profile/path.h"

struct cost {
	uint64_t self; // As the step that is_self.
	uint64_t total; // Anywhere in the stack; a sample counts once however deep a recursion is.
};

/* Each array goes with the profile's table of that name. */
struct tally {
	const struct profile *profile;
	struct measure measure;
	struct packed_table stacks; // See tally_of_stack.
	struct cost *functions; // An inlined function has its own self.
	struct cost *locations;
	struct cost *codes; // Self includes what was inlined. Zero for all but the first of equal codes.
	struct marker_sums markers; // By cause.

	// Every run of a merged file has its own entry for the same code. This gives the first such entry.
	uint32_t *first_equal_code;

	// The rest is NULL in a profile that is only_sums.

	// Lists, ended by PROFILE_NONE, of the sampled locations of each code and of its equals.
	uint32_t *first_location_of_code, *next_location;

	// Likewise, of the sampled stacks whose caller is at each location.
	uint32_t *first_callee_of_location, *next_callee;
	uint64_t *stack_totals; // Of all that begin with each stack.
};

/** @p profile must outlive the result, unchanged. */
struct tally *tally_create(const struct profile *profile);
void tally_destroy(struct tally *tally);
DEFINE_SCOPED(tally);

/** The sum of the samples that end there. */
static inline uint64_t tally_of_stack(const struct tally *tally, uint32_t stack)
{
	return packed_get(&tally->stacks, stack, 0);
}

/**
 * Moves @p stack on to the first from there that has samples of its own, and gives its path. Whoever changes
 * that must empty it before the next call.
 */
bool tally_next_path(const struct tally *tally, uint32_t *stack, struct call_path *path);

/** The code of a location as the tally counts it, or PROFILE_NONE. */
static inline uint32_t tally_code_of(const struct tally *tally, const struct profile_location *location)
{
	return location->code == PROFILE_NONE ? PROFILE_NONE : tally->first_equal_code[location->code];
}

/* Counts each sample once towards a total, for those who keep sums of their own. */
struct counted_cost {
	struct cost cost;
	uint32_t last_stack_plus_one;
};

static inline void cost_add_once(struct counted_cost *counted, uint32_t stack, uint64_t value, bool is_leaf)
{
	counted->cost.self += is_leaf ? value : 0;
	counted->cost.total += counted->last_stack_plus_one == stack + 1 ? 0 : value;
	counted->last_stack_plus_one = stack + 1;
}
