/* The format of pprof, which Pyroscope and Parca also take. */
#pragma once

#include "base/buffer.h"
#include "profile/measure.h"

enum pprof_labels {
	PPROF_ALL_LABELS,
	PPROF_FEW_LABELS, // Only those with few values, under names that no user's label has.
	PPROF_NO_LABELS,
};

/** Appends a perftools.profiles.Profile, not compressed. The samples must add up: see measure.h. */
void pprof_encode(const struct profile *profile, enum pprof_labels labels, struct buffer *out);

/* The values of those few labels. */
#define PPROF_STATE_LABEL "jitsight_state"
#define PPROF_TIER_LABEL "jitsight_tier"
const char *pprof_state(const struct profile *profile, const struct profile_sample *sample);
const char *pprof_tier(const struct profile *profile, const struct profile_sample *sample);

/* OTLP grew out of pprof, and shares these conventions. */

struct pprof_type {
	const char *name, *unit;
};

struct pprof_types {
	const char *profile; // What a store files it under.
	struct pprof_type weight; // What the samples measure, such as cpu in nanoseconds.
	struct pprof_type period;
};

struct pprof_types pprof_types_of(const struct measure *measure);

/** Whether pprof_state already says what @p label does. */
bool pprof_is_in_state(const struct label *label);

/** An address within the instruction of @p location, or 0 if it has none. */
uint64_t pprof_address(const struct profile *profile, const struct profile_location *location);

/** The file that holds the code of @p location, or else a name in brackets. */
const char *pprof_mapping_name(const struct profile *profile, const struct profile_location *location);

/** When @p sample was taken, since the epoch. */
uint64_t pprof_wall_ns(const struct profile *profile, const struct profile_sample *sample);
