#include "profile/measure.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "profile/events.h"

/* 146 years in nanoseconds. Sums stay below it, and so also fit the signed numbers of other formats. */
#define MAX_TOTAL (UINT64_C(1) << 62)

static bool measures_time(const struct stream *stream)
{
	return strcmp(stream_kind_unit(stream->kind), "nanoseconds") == 0;
}

bool streams_add_up(const struct stream *a, const struct stream *b)
{
	return a->kind == b->kind && (a->kind != STREAM_COUNT || strcmp(a->event, b->event) == 0);
}

/* Weights that differ from sample to sample, and mean more to a user than a count of samples would. */
static bool measures_amounts(enum stream_kind kind)
{
	return kind == STREAM_ALLOCATION || kind == STREAM_LOCK || kind == STREAM_OFF_CPU;
}

struct measure measure_of(const struct profile *profile)
{
	uint64_t lightest = UINT64_MAX, heaviest = 0;
	uint32_t first_stream = UINT32_MAX, fastest_hz = 0;
	double weight = 0, squares = 0;
	samples_for_each(sample, &profile->samples) {
		lightest = MIN(lightest, sample->weight);
		heaviest = MAX(heaviest, sample->weight);
		weight += (double)sample->weight;
		squares += (double)sample->weight * (double)sample->weight;
		first_stream = MIN(first_stream, sample->stream);
		fastest_hz = MAX(fastest_hz, profile->streams.items[sample->stream].frequency_hz);
	}

	struct measure measure = { STREAM_CPU, "", "samples", .quantum = 1 };
	const struct stream *stream =
		profile->samples.count ? &profile->streams.items[first_stream] : &profile->chosen;
	if (!stream->kind)
		return measure;
	measure.kind = stream->kind;
	measure.event = stream->event;
	measure.is_time = measures_time(stream);
	measure.is_amount = measures_amounts(stream->kind);
	if (measure.is_amount)
		measure.unit = stream_kind_unit(stream->kind);
	if (!profile->samples.count)
		return measure;

	if (measure.is_amount)
		measure.quantum = 1;
	else if (!stream_is_periodic(stream))
		measure.unit = "calls";
	else if (lightest == heaviest || (measure.is_time && !fastest_hz))
		measure.quantum = MAX(lightest, 1);
	else if (measure.is_time)
		measure.quantum = MAX(NS_PER_S / fastest_hz, 1);
	else
		measure.unit = "events";

	// Kish's formula.
	measure.effective_samples =
		measure.is_amount && squares > 0 ? weight * weight / squares : (double)profile->samples.count;
	if (weight > (double)MAX_TOTAL)
		measure.max_value = MAX_TOTAL / profile->samples.count;
	samples_for_each(sample, &profile->samples)
		measure.total += measure_value(&measure, sample);
	return measure;
}

/* Sums are packed only once they are complete, so it goes through the samples for a part of them at a time.
 */
struct packed_table measure_by_stack(const struct measure *measure, const struct profile *profile,
				     bool with_idle)
{
	enum { LEAST_PART = 1 << 20, MAX_PARTS = 8 };

	size_t count = profile->stacks.count, part = MAX(LEAST_PART, howmany(count, MAX_PARTS));
	struct packed_table sums = { 0 };
	for (size_t first = 0; first < count; first += part) {
		size_t length = MIN(part, count - first);
		AUTO_FREE uint64_t *values = xcalloc(length, sizeof(*values));
		samples_for_each(sample, &profile->samples) {
			if (sample->stack - first < length && (with_idle || !sample->is_idle))
				values[sample->stack - first] += measure_value(measure, sample);
		}
		for (size_t i = 0; i < length; i++)
			packed_push(&sums, values[i]);
	}
	return sums;
}

uint64_t *measure_by_thread(const struct measure *measure, const struct profile *profile)
{
	uint64_t *values = xcalloc(profile->threads.count, sizeof(*values));
	samples_for_each(sample, &profile->samples)
		values[sample->thread] += measure_value(measure, sample);
	return values;
}

struct amount amount_of(enum stream_kind kind, double weight)
{
	static const char *const sizes[] = { "B", "kB", "MB", "GB", "TB", NULL };
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };

	struct amount amount;
	if (kind == STREAM_COUNT) {
		snprintf(amount.text, sizeof(amount.text), "%.0f", weight);
		return amount;
	}
	const char *const *first = kind == STREAM_ALLOCATION ? sizes : times, *const *unit = first;
	for (; unit[1] && weight >= 999.5; unit++)
		weight /= 1000;
	int decimals = unit == first || weight >= 99.95 ? 0 : weight >= 9.995 ? 1 : 2;
	snprintf(amount.text, sizeof(amount.text), "%.*f %s", decimals, weight, *unit);
	return amount;
}

struct amount measure_format(const struct measure *measure, uint64_t value)
{
	return amount_of(measure->is_amount ? measure->kind : STREAM_COUNT, (double)value);
}

struct amount measure_format_with_unit(const struct measure *measure, uint64_t value)
{
	struct amount amount = measure_format(measure, value);
	if (!measure->is_amount)
		snprintf(amount.text, sizeof(amount.text), "%" PRIu64 " %s", value, measure->unit);
	return amount;
}

const char *measure_title(const struct measure *measure)
{
	return measure->is_amount && measure->is_time ? "time" : measure->unit;
}
