/*
 * The entries of a profile that its samples refer to, numbered without gaps. An export holds only these, so
 * that what a filter removed is not in it.
 */
#pragma once

#include "profile/profile.h"

struct used_table {
	VEC(uint32_t) indexes; // In the profile, rising. An entry's place here is its number.
	uint32_t *numbers; // By index; PROFILE_NONE for an entry that is not used.
};

struct used {
	struct used_table stacks, locations, functions, codes, tiers, threads, processes;
};

struct used used_of(const struct profile *profile);
void used_deinit(struct used *used);

#define AUTO_USED CLEANUP(used_deinit) struct used

/** Like used_number, but an entry that no sample uses is added at the end. */
int64_t used_include(struct used_table *table, uint32_t index);

/** The number of an entry, or -1 for PROFILE_NONE. */
static inline int64_t used_number(const struct used_table *table, uint32_t index)
{
	return index == PROFILE_NONE ? -1 : (int64_t)table->numbers[index];
}
