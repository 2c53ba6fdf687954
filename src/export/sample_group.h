/* Samples in groups, for formats that list them by thread or by stack. */
#pragma once

#include "profile/profile.h"

enum grouping {
	GROUP_BY_THREAD,
	GROUP_BY_STACK, // And by thread and state.
};

struct sample_group {
	const struct profile_sample **items; // By time; at least one.
	size_t count;
};

/* Those of one process are next to each other. */
struct sample_groups {
	struct sample_group *items;
	size_t count, capacity;
	struct profile_sample *unpacked;
	const struct profile_sample **storage;
};

struct sample_groups sample_groups_of(const struct profile *profile, enum grouping grouping);
void sample_groups_deinit(struct sample_groups *groups);

#define AUTO_SAMPLE_GROUPS CLEANUP(sample_groups_deinit) struct sample_groups
