/* What to do about a flawed profile. Each remedy is one that applies to the way in which it was recorded. */
#pragma once

#include "profile/health.h"

enum { MAX_ADVICE = 12, MAX_ADVICE_SIZE = 320 };

/* Sentences, each with a cause and its remedy. */
struct advice {
	char items[MAX_ADVICE][MAX_ADVICE_SIZE];
	size_t count;
};

struct advice advice_for(const struct profile *profile, const struct health *health);
