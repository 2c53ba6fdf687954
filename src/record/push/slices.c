#include "record/push/slices.h"

#include "format/gzip.h"

enum { MAX_SAMPLES = 8000 };

/* Each slice has a time of its own: a store may take two of one series and time for copies. */
static size_t encode(const struct profile *profile, struct profile_sample *samples, size_t first, size_t end,
		     size_t count, struct slice_encoder encoder, struct buffer *message)
{
	const struct profile_run *whole = &profile->runs.items[0];
	struct profile_run run = *whole;
	run.start_ns = first ? samples[first].time_ns : whole->start_ns;
	run.end_ns = end < count ? samples[end].time_ns : whole->end_ns;
	run.wall_ns += run.start_ns - whole->start_ns;
	run.command = ""; // It may hold a secret.

	struct profile part = *profile;
	part.runs.items = &run;
	part.duration_ns = run.end_ns - run.start_ns;
	AUTO_SAMPLES packed = { 0 };
	for (size_t i = first; i < end; i++)
		samples_push(&packed, samples[i]);
	part.samples = packed;
	return encoder.encode(&part, encoder.context, message);
}

struct error *slices_add(struct slices *slices, const struct profile *profile, struct profile_sample *samples,
			 size_t count, struct slice_encoder encoder)
{
	for (size_t first = 0, wanted = MAX_SAMPLES; first < count;) {
		AUTO_BUFFER message = { 0 };
		size_t taken = MIN(wanted, count - first);
		size_t cost = encode(profile, samples, first, first + taken, count, encoder, &message);

		// Names do not shrink in step with the samples, so it aims a little low.
		wanted = MIN(MAX(taken * (SLICE_MAX_COST - SLICE_MAX_COST / 8) / cost, 1), MAX_SAMPLES);
		if (cost > SLICE_MAX_COST && taken > 1)
			continue;
		vec_push(slices, (struct slice){ .cost = cost });
		TRY(gzip_compress(&message, &vec_last(slices)->bytes));
		first += taken;
	}
	return NULL;
}

void slices_deinit(struct slices *slices)
{
	vec_for_each(slice, slices)
		buffer_deinit(&slice->bytes);
	vec_free(slices);
}
