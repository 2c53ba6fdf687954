/* A stack as a programmer sees it: a frame for each function, inlined ones included. */
#pragma once

#include "profile/profile.h"

struct path_step {
	uint32_t function, line;
	uint32_t stack, location; // The stack that ends at this location.
	bool inlined; // Into the step before.
	bool is_self; // The cost is its own. It is the last but for a NAME_OBJECT, and in a wait the kernel.
	bool is_recursive; // See recursion.h.
};

/* The root comes first. All zeroes is an empty one. */
struct call_path {
	struct path_step *items;
	size_t count, capacity;
};

#define AUTO_PATH AUTO_FREE struct call_path

/** Replaces the contents of @p path, whose memory is used again. */
void call_path_of_stack(const struct profile *profile, uint32_t stack, struct call_path *path);

/** The same, but sooner, where @p path is empty or still that of another stack of the profile. */
void call_path_move_to(const struct profile *profile, uint32_t stack, struct call_path *path);

/** The innermost frame but for @p depth others. Its function is PROFILE_NONE if there is none. */
struct profile_frame stack_frame_at(const struct profile *profile, uint32_t stack, uint32_t depth);

/** That of the step that is_self. */
const struct profile_location *stack_self_location(const struct profile *profile, uint32_t stack);

/** The function at the leaf if it is a NAME_OBJECT, else PROFILE_NONE. */
uint32_t stack_object(const struct profile *profile, uint32_t stack);
