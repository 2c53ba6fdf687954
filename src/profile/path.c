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

/* Every wait ends in the scheduler, which would have all of the self cost. */
static bool leaves_self_to_caller(const struct profile *profile, uint32_t stack)
{
	enum name_kind kind = profile->functions.items[stack_frame_at(profile, stack, 0).function].kind;
	return kind == NAME_OBJECT || (kind == NAME_KERNEL && (profile->chosen.kind == STREAM_OFF_CPU ||
							       profile->chosen.kind == STREAM_LOCK));
}

static uint32_t self_stack(const struct profile *profile, uint32_t stack)
{
	while (profile->stacks.items[stack].caller != PROFILE_NONE && leaves_self_to_caller(profile, stack))
		stack = profile->stacks.items[stack].caller;
	return stack;
}

const struct profile_location *stack_self_location(const struct profile *profile, uint32_t stack)
{
	return profile_stack_location(profile, self_stack(profile, stack));
}

void call_path_of_stack(const struct profile *profile, uint32_t stack, struct call_path *path)
{
	size_t depth = 0;
	for (uint32_t at = stack; at != PROFILE_NONE; at = profile->stacks.items[at].caller)
		depth += profile_stack_location(profile, at)->frame_count;
	vec_reserve(path, depth);
	path->count = depth;

	uint32_t self = depth ? self_stack(profile, stack) : PROFILE_NONE;
	for (uint32_t at = stack; at != PROFILE_NONE; at = profile->stacks.items[at].caller) {
		const struct profile_location *location = profile_stack_location(profile, at);
		const struct profile_frame *frames = profile_location_frames(profile, location);
		for (uint32_t f = location->frame_count; f-- > 0;)
			path->items[--depth] =
				(struct path_step){ frames[f].function, frames[f].line,
						    profile->stacks.items[at].location, f > 0,
						    at == self && f == location->frame_count - 1 };
	}
}
