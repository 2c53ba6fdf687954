/* What --from and --to leave of each run. Merged runs follow one another, whatever their times of day were.
 */
#pragma once

#include "profile/filter.h"

/* On the profile's clock. The end is excluded. */
struct time_range {
	uint64_t from_ns, to_ns;
};

/** One for each run, for the caller to free. */
struct time_range *time_ranges_of(const struct filter *filter, const struct profile *profile);

/** From the first moment that passes to the last, within the profile's duration. */
struct time_range time_ranges_span(const struct time_range *ranges, const struct profile *profile);

/** Fails if the times of day are in the wrong order or miss the recording, as with the wrong zone. */
struct error *time_ranges_check(const struct filter *filter, const struct profile *profile);
