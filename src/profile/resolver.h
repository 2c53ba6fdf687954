/* Gives the stacks of one recording their names, and enters them in a profile. */
#pragma once

#include "profile/profile.h"
#include "recording/recording.h"

struct resolver;

/** @param processes From a stored process number to its index in the profile, plus one. */
struct resolver *resolver_create(struct profile *profile, struct recording *recording,
				 const struct map *processes, const struct profile_run *run);
void resolver_destroy(struct resolver *resolver);
DEFINE_SCOPED(resolver);

/** Sets the stack and evidence of @p sample_out. Call it in time order. */
void resolver_name_sample(struct resolver *resolver, const struct stored_sample *stored,
			  struct profile_sample *sample_out);

/** For a stack with no witness, also in time order. Stack 0 gives PROFILE_NONE. */
uint32_t resolver_name_stack(struct resolver *resolver, uint32_t stack, uint64_t time_ns);

/** Lets the time begin again. */
void resolver_rewind(struct resolver *resolver);
