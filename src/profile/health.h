/* Whether a profile can be trusted. */
#pragma once

#include "profile/profile.h"

/* Counts of samples. One that has a flaw in any frame counts once for that flaw. */
struct health {
	uint64_t samples, lost;
	uint64_t unknown, unnamed, ambiguous, truncated, broken, partial;
	uint64_t broken_in_native; // Those of the broken whose outermost frame is of a file.
	uint64_t approximate; // The leaf is in code with coarse spans.
	uint64_t inlined; // It has the mark of code/inlining.h.
	uint64_t evidence[EVIDENCE_COUNT];
};

/** Of the event that was chosen, else of all. */
struct health health_of(const struct profile *profile);

/** Lost samples as a percentage of all that were taken. */
double health_lost_percent(const struct health *health);

/** A flaw's count as a percentage of the samples. */
double health_percent(const struct health *health, uint64_t count);
