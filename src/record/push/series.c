#include "record/push/series.h"

#include <ctype.h>

#include "export/pprof.h"
#include "profile/programs.h"

/* What all the series of one event share. */
struct series_maker {
	const struct profile *profile;
	const struct series_format *format;
	struct measure measure;
	struct labels given; // With plain names.
	struct intern_table names;
};

static void series_maker_deinit(struct series_maker *maker)
{
	vec_free(&maker->given);
	intern_table_deinit(&maker->names);
}

/* Names of labels and of sample types follow the rules of Prometheus. */
static const char *plain_name(struct intern_table *names, const char *name)
{
	AUTO_FREE char *plain = xstrdup(name);
	for (char *at = plain; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	return intern_copy(names, plain);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->name, ((const struct label *)b)->name);
}

/* @param typical Gives the tier and the state; NULL if they differ among the samples. */
static struct labels labels_of(const struct series_maker *maker, const struct program *program,
			       const struct profile_sample *typical)
{
	const struct profile *profile = maker->profile;
	bool looks_cumulative =
		maker->format->subtracts_allocation && maker->measure.kind == STREAM_ALLOCATION;
	const struct label defaults[] = {
		{ "__name__", pprof_types_of(&maker->measure).profile },
		{ "__delta__", looks_cumulative ? "false" : "" },
		{ "service_name", *program->name ? program->name : "unknown" },
		{ "process_name", program->name },
		{ "container_id", program->container },
		{ "host_name", profile->runs.items[0].host },
		{ PPROF_STATE_LABEL, typical ? pprof_state(profile, typical) : "" },
		{ PPROF_TIER_LABEL, typical ? pprof_tier(profile, typical) : "" },
	};
	struct labels labels = { 0 };
	vec_for_each(label, &maker->given)
		vec_push(&labels, *label);
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
		if (*defaults[i].value && !labels_find(&maker->given, defaults[i].name))
			vec_push(&labels, defaults[i]);
	}
	vec_sort(&labels, by_name);
	return labels;
}

static size_t encode_pprof(const struct profile *profile, const void *context, struct buffer *message)
{
	const struct series_format *format = context;
	pprof_encode(profile, format->keeps_sample_labels ? PPROF_FEW_LABELS : PPROF_NO_LABELS, message);
	return message->count;
}

static int compare_tier_and_state(const struct profile *profile, const struct profile_sample *a,
				  const struct profile_sample *b)
{
	return strcmp(pprof_tier(profile, a), pprof_tier(profile, b))
		       ?: strcmp(pprof_state(profile, a), pprof_state(profile, b));
}

static int by_series_and_time(const void *left, const void *right, void *profile)
{
	const struct profile_sample *a = left, *b = right;
	return compare_tier_and_state(profile, a, b) ?: COMPARE(a->time_ns, b->time_ns);
}

static void wrap_slices(struct slices *slices, size_t first, const struct labels *labels,
			const struct series_format *format)
{
	for (struct slice *slice = &slices->items[first]; slice < slices->items + slices->count; slice++) {
		AUTO_BUFFER pprof = slice->bytes;
		slice->bytes = (struct buffer){ 0 };
		format->wrap(labels, &pprof, &slice->bytes);
	}
}

static struct error *add_program(const struct series_maker *maker, struct program *program,
				 struct slices *slices)
{
	const struct profile *profile = maker->profile;
	const struct series_format *format = maker->format;
	struct profile_sample *samples = program->samples.items;
	size_t count = program->samples.count;
	bool splits = !format->keeps_sample_labels;
	vec_for_each(sample, &program->samples)
		sample->thread = samples[0].thread; // So that equal stacks add up.
	if (splits)
		qsort_r(samples, count, sizeof(*samples), by_series_and_time, (void *)profile);

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       (!splits || compare_tier_and_state(profile, &samples[first], &samples[end]) == 0))
			end++;
		AUTO_FREE struct labels labels = labels_of(maker, program, splits ? &samples[first] : NULL);
		size_t first_slice = slices->count;
		TRY(slices_add(slices, profile, samples + first, end - first,
			       (struct slice_encoder){ encode_pprof, format }));
		wrap_slices(slices, first_slice, &labels, format);
	}
	return NULL;
}

struct error *series_add_slices(const struct profile *profile, const struct labels *labels,
				const struct series_format *format, struct slices *slices)
{
	struct profile renamed = *profile;
	CLEANUP(series_maker_deinit) struct series_maker maker = { &renamed, format };
	AUTO_FREE struct stream *streams = renamed.streams.items =
		xmemdup(profile->streams.items, profile->streams.count * sizeof(struct stream));
	for (size_t i = 0; i < renamed.streams.count; i++)
		streams[i].event = plain_name(&maker.names, streams[i].event);
	vec_for_each(label, labels)
		vec_push(&maker.given, (struct label){ plain_name(&maker.names, label->name), label->value });
	maker.measure = measure_of(&renamed);

	AUTO_PROGRAMS programs = programs_with_samples(&renamed, &maker.measure);
	vec_for_each(program, &programs)
		TRY(add_program(&maker, program, slices));
	return NULL;
}
