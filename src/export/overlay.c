#include "export/overlay.h"

static const struct label side_labels[DIFF_SIDES] = { { "side", "before" }, { "side", "after" } };

static void add_side(struct profile *overlay, const struct diff *diff, enum diff_side side)
{
	const struct tally *tally = diff->tally[side];
	const struct profile *profile = tally->profile;
	uint32_t labels = profile_add_labels(overlay, &side_labels[side], 1);
	AUTO_FREE uint32_t *copies = xcalloc(profile->stacks.count, sizeof(*copies));
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		if (!tally->stack_totals[stack])
			continue;
		uint32_t caller = profile_stack_at(profile, stack).caller;
		uint32_t copy = caller == PROFILE_NONE ? PROFILE_NONE : copies[caller];
		const struct profile_location *location = profile_stack_location(profile, stack);
		for (uint32_t f = 0; f < location->frame_count; f++) {
			uint32_t function = profile_location_frames(profile, location)[f].function;
			struct profile_frame frame = { diff->row_of_function[side][function] };
			copy = profile_add_stack(overlay, copy,
						 profile_add_plain_location(overlay, 0, frame));
		}
		copies[stack] = copy;
		if (tally_of_stack(tally, stack))
			samples_push(&overlay->samples,
				     (struct profile_sample){ .weight = tally_of_stack(tally, stack),
							      .stack = copy,
							      .labels = labels });
	}
}

struct profile *overlay_create(const struct diff *diff)
{
	struct profile *overlay = profile_create();
	vec_for_each(row, &diff->rows)
		vec_push(&overlay->functions, *row->function);
	profile_add_tier(overlay, tier_make(CODE_UNKNOWN, ""));
	vec_push(&overlay->processes, (struct profile_process){ .name = "", .container = "" });
	vec_push(&overlay->threads, (struct profile_thread){ .name = "" });
	const struct profile *before = diff->tally[DIFF_BEFORE]->profile;
	vec_push(&overlay->streams, before->streams.items[sample_at(&before->samples, 0).stream]);
	overlay->has_chosen_frames = before->has_chosen_frames;
	add_side(overlay, diff, DIFF_BEFORE);
	add_side(overlay, diff, DIFF_AFTER);
	return overlay;
}

enum diff_side overlay_side(const struct profile *overlay, const struct profile_sample *sample)
{
	const struct label *after = &side_labels[DIFF_AFTER];
	return strcmp(profile_sample_label(overlay, sample, after->name), after->value) == 0 ? DIFF_AFTER
											     : DIFF_BEFORE;
}

double overlay_scale(const struct diff *diff, enum diff_side side)
{
	const struct measure *measure = &diff->tally[side]->measure;
	return diff->options.absolute ? (double)measure->quantum : 1 / (double)measure->total;
}
