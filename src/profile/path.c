#include "profile/path.h"

struct profile_frame stack_frame_at(const struct profile *profile, uint32_t stack, uint32_t depth)
{
	for (; stack != PROFILE_NONE; stack = profile_stack_at(profile, stack).caller) {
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
	while (profile_stack_at(profile, stack).caller != PROFILE_NONE &&
	       leaves_self_to_caller(profile, stack))
		stack = profile_stack_at(profile, stack).caller;
	return stack;
}

const struct profile_location *stack_self_location(const struct profile *profile, uint32_t stack)
{
	return profile_stack_location(profile, self_stack(profile, stack));
}

static void mark_self(struct call_path *path, uint32_t self, bool is_self)
{
	size_t end = path->count;
	while (path->items[end - 1].stack != self)
		end--;
	path->items[end - 1].is_self = is_self;
}

/* Adds the steps of the innermost location of @p stack, the innermost first. @return Its caller. */
static uint32_t add_steps(const struct profile *profile, uint32_t stack, struct call_path *path)
{
	struct profile_stack at = profile_stack_at(profile, stack);
	const struct profile_location *location = &profile->locations.items[at.location];
	const struct profile_frame *frames = profile_location_frames(profile, location);
	vec_reserve(path, path->count + location->frame_count);
	struct path_step *step = path->items + path->count;
	for (uint32_t f = location->frame_count; f-- > 0;)
		*step++ = (struct path_step){ frames[f].function, frames[f].line, stack, at.location, f > 0 };
	path->count += location->frame_count;
	return at.caller;
}

void call_path_move_to(const struct profile *profile, uint32_t stack, struct call_path *path)
{
	if (path->count)
		mark_self(path, self_stack(profile, vec_last(path)->stack), false);

	// Callers have lower numbers, so the two stacks can be climbed together until they meet.
	size_t old_count = path->count, shared = old_count;
	uint32_t at = stack;
	for (; at != PROFILE_NONE; at = add_steps(profile, at, path)) {
		while (shared && path->items[shared - 1].stack > at)
			shared--;
		if (shared && path->items[shared - 1].stack == at)
			break;
	}
	if (at == PROFILE_NONE)
		shared = 0;

	// The new steps lie beyond the old ones, and the wrong way round.
	size_t count = shared + path->count - old_count;
	for (size_t i = shared, j = path->count; i < count && i + 1 < j; i++, j--) {
		struct path_step other = path->items[i];
		path->items[i] = path->items[j - 1];
		path->items[j - 1] = other;
	}
	path->count = count;
	if (count)
		mark_self(path, self_stack(profile, stack), true);
}

void call_path_of_stack(const struct profile *profile, uint32_t stack, struct call_path *path)
{
	path->count = 0;
	call_path_move_to(profile, stack, path);
}
