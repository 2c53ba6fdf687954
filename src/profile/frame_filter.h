/*
 * Chooses frames, as filter.h chooses samples: each sample gets another stack, so no view needs to know.
 *
 * The time of a frame that is left out counts for the nearest caller that stays. [class X], [lock X] and the
 * marks of missing frames always stay, and [inlined] stays with its caller. A stack that has no function left
 * gets one that says what it was doing: [collector], [compiler], [runtime], [kernel] or [other].
 */
#pragma once

#include "profile/function_match.h"

enum frame_choice {
	FRAMES_UNCHOSEN, // All of them, as well.
	FRAMES_ALL,
	FRAMES_MANAGED, // See function_is_managed.
	FRAMES_APPLICATION,
};

/* All zeroes changes nothing. */
struct frame_filter {
	enum frame_choice frames;
	struct filter_terms only; // A frame must match one of these too.
	bool by_line; // A function becomes one for each of its lines.
};

static inline bool frame_filter_hides(const struct frame_filter *filter)
{
	return filter->frames > FRAMES_ALL || filter->only.count;
}

/** Parses "all", "managed" or "application". */
struct error *frame_choice_parse(const char *text, enum frame_choice *choice_out);
const char *frame_choice_name(enum frame_choice choice);

/**
 * Call it after all that removes samples. It replaces what an earlier call did, and keeps the samples as they
 * were in profile.whole_samples. Markers keep their stacks.
 */
void frame_filter_apply(const struct frame_filter *filter, struct profile *profile);
