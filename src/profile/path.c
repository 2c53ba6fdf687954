#include "profile/path.h"

struct profile_frame stack_frame_at(const struct profile *profile, uint32_t stack, uint32_t depth)
{
	for (; stack != PROFILE_NONE; stack = profile->stacks.items[stack].caller) {
		const struct profile_location *location = profile_stack_location(profile, stack);
		if (depth < location->frame_count)
			return profile_location_frames(profile, location)[location->frame_count - 1 - depth];
		depth -= location->frame_count;
	}
	return (struct profile_frame){ PROFILE_NONE };
}

uint32_t stack_object(const struct profile *profile, uint32_t stack)
{
	uint32_t leaf = stack_frame_at(profile, stack, 0).function;
	return profile->functions.items[leaf].kind == NAME_OBJECT ? leaf : PROFILE_NONE;
}

static uint32_t self_depth(const struct profile *profile, uint32_t stack)
{
	return profile->stacks.items[stack].caller != PROFILE_NONE &&
	       stack_object(profile, stack) != PROFILE_NONE;
}

const struct profile_location *stack_self_location(const struct profile *profile, uint32_t stack)
{
	return profile_stack_location(
		profile, self_depth(profile, stack) ? profile->stacks.items[stack].caller : stack);
}

struct profile_frame stack_self_frame(const struct profile *profile, uint32_t stack)
{
	return stack_frame_at(profile, stack, self_depth(profile, stack));
}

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
	if (path->count)
		path->items[path->count - 1 - self_depth(profile, stack)].is_self = true;
}
