#include "profile/frame_filter.h"

#include "profile/activity.h"
#include "profile/namesakes.h"
#include "profile/path.h"

static const char *const choice_names[] = { "all", "all", "managed", "application" };

struct error *frame_choice_parse(const char *text, enum frame_choice *choice_out)
{
	for (enum frame_choice choice = FRAMES_ALL; choice <= FRAMES_APPLICATION; choice++) {
		if (strcmp(text, choice_names[choice]) == 0) {
			*choice_out = choice;
			return NULL;
		}
	}
	return error_new(ERROR_USAGE, "--frames takes all, managed or application, not '%s'", text);
}

const char *frame_choice_name(enum frame_choice choice)
{
	return choice_names[choice];
}

/* What a stack has become. */
struct kept_stack {
	uint32_t stack; // PROFILE_NONE if nothing is left.
	bool has_function; // And not only marks.
	uint32_t of; // The stack that it was, plus one.
};

/* They are cached by the low bits of that, so that their memory has a bound. */
enum { KEPT_CACHE_SIZE = 1 << 20 };

struct stack_rewriter {
	struct profile *profile;
	bool by_line;
	bool *stays; // For each function that there was at first.
	struct kept_stack *kept;
	VEC(uint32_t) pending;
};

static bool *mark_staying(const struct frame_filter *filter, const struct profile *profile)
{
	bool *flags = functions_matching(profile, &filter->only, MATCH_NAMES_AND_PATHS);
	for (size_t i = 0; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		bool is_chosen = filter->frames == FRAMES_APPLICATION ? function->origin == ORIGIN_APPLICATION
				 : filter->frames == FRAMES_MANAGED   ? function_is_managed(function)
								      : true;
		flags[i] = (is_chosen && (flags[i] || !filter->only.count)) || name_is_gap(function->kind) ||
			   function->kind == NAME_OBJECT;
	}
	return flags;
}

static struct profile_frame frame_at_line(struct profile *profile, struct profile_frame frame)
{
	struct profile_function function = profile->functions.items[frame.function];
	if (function.kind == NAME_FUNCTION && (frame.line || function.line)) {
		function_move_to_line(profile, &function, frame.line);
		frame.function = profile_intern_function(profile, &function);
	}
	return frame;
}

static struct kept_stack add_location(struct stack_rewriter *rewriter, struct kept_stack caller,
				      uint32_t stack)
{
	struct profile *profile = rewriter->profile;
	struct profile_stack whole = profile_stack_at(profile, stack);
	struct profile_location location = profile->locations.items[whole.location];
	struct profile_frame frames[CODE_MAX_INLINE_DEPTH + 1];
	uint32_t count = 0;
	bool stays = false;
	for (uint32_t f = 0; f < location.frame_count; f++) {
		struct profile_frame frame = profile->frames.items[location.first_frame + f];
		enum name_kind kind = profile->functions.items[frame.function].kind;
		if (kind != NAME_INLINED || !f)
			stays = rewriter->stays[frame.function];
		if (stays) {
			frames[count++] = rewriter->by_line ? frame_at_line(profile, frame) : frame;
			caller.has_function |= !name_is_gap(kind) && kind != NAME_OBJECT;
		} else if (!f) {
			// The instructions are those of a function that is gone.
			location = (struct profile_location){ location.first_frame, location.frame_count,
							      location.tier, PROFILE_NONE };
		}
	}
	location.frame_count = count;
	caller.of = stack + 1;
	if (!count)
		return caller;
	uint32_t index = profile_add_location(profile, &location, frames);
	bool is_whole = caller.stack == whole.caller && index == whole.location;
	caller.stack = is_whole ? stack : profile_add_stack(profile, caller.stack, index);
	return caller;
}

static struct kept_stack rewrite(struct stack_rewriter *rewriter, uint32_t stack)
{
	const struct profile *profile = rewriter->profile;
	for (; stack != PROFILE_NONE && rewriter->kept[stack % KEPT_CACHE_SIZE].of != stack + 1;
	     stack = profile_stack_at(profile, stack).caller)
		vec_push(&rewriter->pending, stack);
	struct kept_stack kept = stack == PROFILE_NONE ? (struct kept_stack){ PROFILE_NONE }
						       : rewriter->kept[stack % KEPT_CACHE_SIZE];
	while (rewriter->pending.count) {
		stack = rewriter->pending.items[--rewriter->pending.count];
		kept = rewriter->kept[stack % KEPT_CACHE_SIZE] = add_location(rewriter, kept, stack);
	}
	return kept;
}

static uint32_t add_stand_in(struct profile *profile, enum activity activity)
{
	AUTO_FREE char *name = xasprintf("[%s]", activity_stand_in(activity));
	struct profile_function function = profile_function_named(profile, name, NAME_LEFT_OUT);
	return profile_intern_function(profile, &function);
}

/* It takes the tier of the frame that had the time, and goes above what was allocated or waited for. */
static uint32_t with_stand_in(struct stack_rewriter *rewriter, const struct profile_sample *sample,
			      uint32_t function)
{
	struct profile *profile = rewriter->profile;
	struct profile_stack leaf = profile_stack_at(profile, sample->stack);
	bool has_object = stack_object(profile, sample->stack) != PROFILE_NONE;
	uint32_t tier = stack_self_location(profile, sample->stack)->tier;
	uint32_t caller = rewrite(rewriter, has_object ? leaf.caller : sample->stack).stack;
	uint32_t location = profile_add_plain_location(profile, tier, (struct profile_frame){ function });
	uint32_t stack = profile_add_stack(profile, caller, location);
	return has_object ? profile_add_stack(profile, stack, leaf.location) : stack;
}

void frame_filter_apply(const struct frame_filter *filter, struct profile *profile)
{
	profile->has_chosen_frames = filter->frames || filter->only.count;
	if (profile->whole_stacks.count)
		packed_swap_column(&profile->samples.rows, COLUMN_STACK, &profile->whole_stacks);
	packed_deinit(&profile->whole_stacks);
	if (!profile->samples.count || (!frame_filter_hides(filter) && !filter->by_line))
		return;

	uint32_t stand_ins[ACTIVITY_COUNT];
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		stand_ins[activity] = add_stand_in(profile, activity);
	AUTO_FREE bool *stays = mark_staying(filter, profile);
	AUTO_FREE struct kept_stack *kept_stacks =
		xcalloc(MIN(profile->stacks.count, KEPT_CACHE_SIZE), sizeof(*kept_stacks));
	struct stack_rewriter rewriter = { profile, filter->by_line, stays, kept_stacks };
	struct packed_table stacks = { 0 };
	samples_for_each(sample, &profile->samples) {
		struct kept_stack kept = rewrite(&rewriter, sample->stack);
		packed_push(&stacks, kept.has_function || !frame_filter_hides(filter)
					     ? kept.stack
					     : with_stand_in(&rewriter, sample, stand_ins[sample->activity]));
	}
	packed_swap_column(&profile->samples.rows, COLUMN_STACK, &stacks);
	profile->whole_stacks = stacks;
	vec_free(&rewriter.pending);
}
