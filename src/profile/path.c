#include "profile/path.h"

void call_path_of_stack(const struct profile *profile, uint32_t stack, struct call_path *path)
{
	size_t depth = 0;
	for (uint32_t at = stack; at != PROFILE_NONE; at = profile->stacks.items[at].caller)
		depth += profile_stack_location(profile, at)->frame_count;
	vec_reserve(path, depth);
	path->count = depth;

	for (uint32_t at = stack; at != PROFILE_NONE; at = profile->stacks.items[at].caller) {
		const struct profile_location *location = profile_stack_location(profile, at);
		const struct profile_frame *frames = profile_location_frames(profile, location);
		for (uint32_t f = location->frame_count; f-- > 0;)
			path->items[--depth] =
				(struct path_step){ frames[f].function, frames[f].line,
						    profile->stacks.items[at].location, f > 0 };
	}
}
