/* Processes that have the same name and container, taken together. On a host, most are too brief to list. */
#pragma once

#include "profile/measure.h"

struct program {
	const char *name, *container;
	VEC(struct profile_sample) samples; // By time; at least one. Only programs_with_samples gives them.
	uint64_t value; // Of its samples.
	size_t pid_count;
};

struct programs {
	struct program *items; // The busiest first.
	size_t count, capacity;
};

struct programs programs_of(const struct profile *profile, const struct measure *measure);
struct programs programs_with_samples(const struct profile *profile, const struct measure *measure);
void programs_deinit(struct programs *programs);

#define AUTO_PROGRAMS CLEANUP(programs_deinit) struct programs

/** How much of a container's name to show: engines call it by the first digits of its id. */
int container_short_length(const char *container);
