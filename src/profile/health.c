#include "profile/health.h"

#include "profile/measure.h"

static uint64_t lost_of(const struct profile *profile)
{
	if (!profile->chosen.kind)
		return profile->lost;
	uint64_t lost = 0;
	for (size_t i = 0; i < profile->lost_by_stream.count; i++) {
		if (streams_add_up(&profile->streams.items[i], &profile->chosen))
			lost += profile->lost_by_stream.items[i];
	}
	return lost;
}

/* Even where no inlined call shows: one that has no safepoint leaves no trace in coarse code. */
static bool is_approximate(const struct profile *profile, const struct profile_location *leaf)
{
	return leaf->code != PROFILE_NONE && !leaf->returns && profile->codes.items[leaf->code].code->coarse;
}

static bool breaks_in_native(const struct profile *profile, uint32_t stack)
{
	for (uint32_t caller; (caller = profile_stack_at(profile, stack).caller) != PROFILE_NONE &&
			      profile_stack_at(profile, caller).caller != PROFILE_NONE;)
		stack = caller;
	return profile->tiers.items[profile_stack_location(profile, stack)->tier].kind == CODE_NATIVE;
}

struct health health_of(const struct profile *profile)
{
	// A bit for each name_kind in the stack, from NAME_UNNAMED on. Callers come first, so one pass does
	// it.
	_Static_assert(NAME_INLINED - NAME_UNNAMED < 8, "the kinds that count fit a byte");
	AUTO_FREE uint8_t *kinds = xcalloc(profile->stacks.count, sizeof(*kinds));
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		uint32_t caller = profile_stack_at(profile, i).caller;
		const struct profile_location *location = profile_stack_location(profile, i);
		kinds[i] = caller == PROFILE_NONE ? 0 : kinds[caller];
		for (uint32_t f = 0; f < location->frame_count; f++) {
			uint32_t function = profile_location_frames(profile, location)[f].function;
			kinds[i] |= 1 << profile->functions.items[function].kind >> NAME_UNNAMED;
		}
	}

	struct health health = { .samples = profile->samples.count, .lost = lost_of(profile) };
	samples_for_each(sample, &profile->samples) {
		unsigned seen = kinds[sample->stack] << NAME_UNNAMED;
		health.unknown += seen >> NAME_UNKNOWN & 1;
		health.unnamed += seen >> NAME_UNNAMED & 1;
		health.ambiguous += seen >> NAME_AMBIGUOUS & 1;
		health.truncated += seen >> NAME_TRUNCATED & 1;
		health.broken += seen >> NAME_BROKEN & 1;
		health.broken_in_native +=
			seen >> NAME_BROKEN & 1 && breaks_in_native(profile, sample->stack);
		health.partial += seen >> NAME_PARTIAL & 1;
		health.inlined += seen >> NAME_INLINED & 1;
		health.approximate += is_approximate(profile, profile_stack_location(profile, sample->stack));
		health.evidence[sample->evidence]++;
	}
	return health;
}

double health_lost_percent(const struct health *health)
{
	return health->lost ? 100.0 * (double)health->lost / ((double)health->samples + (double)health->lost)
			    : 0;
}

double health_percent(const struct health *health, uint64_t count)
{
	return health->samples ? 100.0 * (double)count / (double)health->samples : 0;
}
