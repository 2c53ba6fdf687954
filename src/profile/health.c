#include "profile/health.h"

/* Even where no inlined call shows: one that has no safepoint leaves no trace in coarse code. */
static bool is_approximate(const struct profile *profile, const struct profile_location *leaf)
{
	return leaf->code != PROFILE_NONE && !leaf->returns && profile->codes.items[leaf->code].code->coarse;
}

struct health health_of(const struct profile *profile)
{
	// A bit for each name_kind in the stack. Callers come first, so one pass does it.
	AUTO_FREE uint16_t *kinds = xcalloc(profile->stacks.count, sizeof(*kinds));
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		uint32_t caller = profile->stacks.items[i].caller;
		const struct profile_location *location = profile_stack_location(profile, i);
		kinds[i] = caller == PROFILE_NONE ? 0 : kinds[caller];
		for (uint32_t f = 0; f < location->frame_count; f++) {
			uint32_t function = profile_location_frames(profile, location)[f].function;
			kinds[i] |= 1 << profile->functions.items[function].kind;
		}
	}

	struct health health = { .samples = profile->samples.count, .lost = profile->lost };
	vec_for_each(sample, &profile->samples) {
		unsigned seen = kinds[sample->stack];
		health.unknown += seen >> NAME_UNKNOWN & 1;
		health.unnamed += seen >> NAME_UNNAMED & 1;
		health.ambiguous += seen >> NAME_AMBIGUOUS & 1;
		health.truncated += seen >> NAME_TRUNCATED & 1;
		health.broken += seen >> NAME_BROKEN & 1;
		health.partial += seen >> NAME_PARTIAL & 1;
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

size_t health_advice(const struct health *health, const char *advice_out[HEALTH_MAX_ADVICE])
{
	const struct {
		bool applies;
		const char *text;
	} rules[HEALTH_MAX_ADVICE] = {
		{ health->samples == 0,
		  "No samples: the target was idle or too brief. Record for longer, or raise -F." },
		{ health_lost_percent(health) > 1, "Samples were lost because the recorder fell behind. "
						   "Lower -F or --stack-size, or raise ulimit -l." },
		{ health_percent(health, health->unnamed) > 5,
		  "Some generated code has no name. Have the runtime write a jitdump or a perf map." },
		{ health_percent(health, health->ambiguous) > 2,
		  "Addresses were reused faster than their names could be dated. "
		  "Record as root, which allows the BPF witness, or use a jitdump in place of a perf map." },
		{ health_percent(health, health->broken) > 2,
		  "Some stacks are broken where code has neither unwind data nor a frame pointer. "
		  "Look at what [broken] calls, and build that with one of them." },
		{ health_percent(health, health->truncated) > 2,
		  "Some stacks were deeper than the copy and lack their outer frames. "
		  "Raise --stack-size if it is below 65528; self times are not affected." },
		{ health_percent(health, health->unknown) > 2,
		  "Some addresses were in no known mapping, as after lost events. Record again with a lower "
		  "-F." },
		{ health_percent(health, health->approximate) > 5,
		  "Inlined leaves are approximate in code that was compiled without fine debug information. "
		  "Launch the target through jitsight, or attach early with --precise-inlining." },
	};

	size_t count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].applies)
			advice_out[count++] = rules[i].text;
	}
	return count;
}
