#include "profile/findings/call_overhead.h"

#include "profile/listing.h"
#include "profile/tiers.h"

/* What a call costs, in instructions: a frame, saved registers, checks, and what cannot be optimized across
 * it. */
enum { CALL_INSTRUCTIONS = 50 };

/* Colder code is not worth disassembling. */
static const double LEAST_PERCENT = 0.1;

/* A flag for each row, for the caller to free. */
static bool *mark_loops(const struct listing *listing)
{
	bool *in_loop = xcalloc(listing->rows.count, sizeof(*in_loop));
	uint32_t head = UINT32_MAX; // Of the loops that close at this row or later.
	for (uint32_t row = (uint32_t)listing->rows.count; row-- > 0;) {
		if (listing->rows.items[row].target_row < head && listing_closes_loop(listing, row))
			head = listing->rows.items[row].target_row;
		in_loop[row] = row >= head;
	}
	return in_loop;
}

/* Compilers put what rarely runs at the end, so a call's path is taken to end with the last sample. */
static size_t straight_length(const struct listing *listing, const bool *in_loop)
{
	size_t length = 0, so_far = 0;
	for (size_t row = 0; row < listing->rows.count; row++) {
		so_far += !in_loop[row];
		if (listing->rows.items[row].self)
			length = so_far;
	}
	return length;
}

static void estimate_code(const struct tally *tally, uint32_t code, float *overhead)
{
	SCOPED(listing) listing = listing_create(tally, code, SYNTAX_INTEL);
	AUTO_FREE bool *in_loop = mark_loops(listing);
	float part = CALL_INSTRUCTIONS / (float)(CALL_INSTRUCTIONS + straight_length(listing, in_loop));
	for (uint32_t at = tally->first_location_of_code[code]; at != PROFILE_NONE;
	     at = tally->next_location[at]) {
		uint32_t row = listing_row_of(listing, &tally->profile->locations.items[at]);
		overhead[at] = row == PROFILE_NONE || in_loop[row] ? 0 : part;
	}
}

float *call_overhead_of(const struct profile *profile)
{
	SCOPED(tally) tally = tally_create(profile);
	float *overhead = xcalloc(profile->locations.count, sizeof(*overhead));
	for (uint32_t code = 0; code < profile->codes.count; code++) {
		if (tier_is_compiled(tally, profile->codes.items[code].tier) &&
		    measure_percent(&tally->measure, tally->codes[code].self) >= LEAST_PERCENT)
			estimate_code(tally, code, overhead);
	}
	return overhead;
}
