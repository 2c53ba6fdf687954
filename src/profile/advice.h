/* What to do about a flawed profile. Each remedy is one that applies to the way in which it was recorded. */
#pragma once

#include "profile/health.h"

enum { MAX_ADVICE = 12, MAX_ADVICE_SIZE = 320 };

/* Sentences, each with a cause and its remedy. */
struct advice {
	char items[MAX_ADVICE][MAX_ADVICE_SIZE];
	size_t count;
};

/** For a profile of one event. */
struct advice advice_for(const struct profile *profile, const struct health *health);

/** That for the default event, and what the others add to it, each after the name of its event. */
struct advice advice_for_all_events(const struct profile *profile);
