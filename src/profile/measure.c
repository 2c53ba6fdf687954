#include "profile/measure.h"

#include "base/clock.h"

static bool measures_time(const struct stream *stream)
{
	return strcmp(stream_kind_unit(stream->kind), "nanoseconds") == 0;
}

bool streams_add_up(const struct stream *a, const struct stream *b)
{
	return a->kind == b->kind && (a->kind != STREAM_COUNT || strcmp(a->event, b->event) == 0);
}

struct measure measure_of(const struct profile *profile)
{
	struct measure measure = { .kind = STREAM_CPU, .event = "", .unit = "samples", .quantum = 1 };
	if (profile->samples.count == 0)
		return measure;

	uint64_t lightest = UINT64_MAX, heaviest = 0;
	uint32_t first_stream = UINT32_MAX, fastest_hz = 0;
	vec_for_each(sample, &profile->samples) {
		lightest = MIN(lightest, sample->weight);
		heaviest = MAX(heaviest, sample->weight);
		first_stream = MIN(first_stream, sample->stream);
		fastest_hz = MAX(fastest_hz, profile->streams.items[sample->stream].frequency_hz);
	}
	measure.kind = profile->streams.items[first_stream].kind;
	measure.event = profile->streams.items[first_stream].event;
	measure.is_time = measures_time(&profile->streams.items[first_stream]);

	if (lightest == heaviest || (measure.is_time && !fastest_hz))
		measure.quantum = MAX(lightest, 1);
	else if (measure.is_time)
		measure.quantum = MAX(NS_PER_S / fastest_hz, 1);
	else
		measure.unit = "events";

	vec_for_each(sample, &profile->samples)
		measure.total += measure_value(&measure, sample);
	return measure;
}

uint64_t *measure_by_stack(const struct measure *measure, const struct profile *profile)
{
	uint64_t *values = xcalloc(profile->stacks.count, sizeof(*values));
	vec_for_each(sample, &profile->samples)
		values[sample->stack] += measure_value(measure, sample);
	return values;
}
