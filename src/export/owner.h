/* Frames that say whose a stack is, for formats that have nothing but stacks. */
#pragma once

#include "profile/profile.h"

struct owner_options {
	bool processes; // [container NAME], if there is one, and [process NAME].
	bool threads; // [thread NAME].
};

struct owner_frames {
	const char *items[3]; // Outermost first.
	size_t count;
};

/** @param names Keeps the texts. */
struct owner_frames owner_frames_of(const struct profile *profile, uint32_t thread,
				    struct owner_options options, struct intern_table *names);

/** The thread whose frames @p sample gets; the same for all if there are none. */
static inline uint32_t owner_of(const struct profile_sample *sample, struct owner_options options)
{
	return options.processes || options.threads ? sample->thread : 0;
}
