#include "record/push/series.h"

#include <ctype.h>

#include "export/pprof.h"
#include "profile/programs.h"

/* Names of labels and of sample types follow the rules of Prometheus. */
static const char *plain_name(struct profile *profile, const char *name)
{
	AUTO_FREE char *plain = xstrdup(name);
	for (char *at = plain; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	return profile_string(profile, plain);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->name, ((const struct label *)b)->name);
}

/* @param typical Gives the tier and the state; NULL if they differ among the samples. */
static struct labels labels_of(struct profile *profile, const struct program *program, const char *type,
			       const struct profile_sample *typical, const struct labels *given)
{
	const struct label defaults[] = {
		{ "__name__", strcmp(type, "cpu") == 0 ? "process_cpu" : type },
		{ "service_name", *program->name ? program->name : "unknown" },
		{ "process_name", program->name },
		{ "container_id", program->container },
		{ "host_name", profile->runs.items[0].host },
		{ PPROF_STATE_LABEL, typical ? pprof_state(profile, typical) : "" },
		{ PPROF_TIER_LABEL, typical ? pprof_tier(profile, typical) : "" },
	};
	struct labels labels = { 0 };
	vec_for_each(label, given)
		vec_push(&labels, (struct label){ plain_name(profile, label->name), label->value });
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
		if (*defaults[i].value && !labels_find(given, defaults[i].name))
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

static struct error *add_program(struct profile *profile, struct program *program, const char *type,
				 const struct labels *given, const struct series_format *format,
				 struct slices *slices)
{
	struct profile_sample *samples = program->samples.items;
	size_t count = program->samples.count;
	bool splits = !format->keeps_sample_labels;
	vec_for_each(sample, &program->samples)
		sample->thread = samples[0].thread; // So that equal stacks add up.
	if (splits)
		qsort_r(samples, count, sizeof(*samples), by_series_and_time, profile);

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       (!splits || compare_tier_and_state(profile, &samples[first], &samples[end]) == 0))
			end++;
		AUTO_FREE struct labels labels =
			labels_of(profile, program, type, splits ? &samples[first] : NULL, given);
		size_t first_slice = slices->count;
		TRY(slices_add(slices, profile, samples + first, end - first,
			       (struct slice_encoder){ encode_pprof, format }));
		wrap_slices(slices, first_slice, &labels, format);
	}
	return NULL;
}

struct error *series_add_slices(struct profile *profile, const struct labels *labels,
				const struct series_format *format, struct slices *slices)
{
	vec_for_each(stream, &profile->streams)
		stream->event = plain_name(profile, stream->event);
	struct measure measure = measure_of(profile);
	const char *type = pprof_weight_type(&measure).name;

	AUTO_PROGRAMS programs = programs_of(profile, &measure);
	vec_for_each(program, &programs)
		TRY(add_program(profile, program, type, labels, format, slices));
	return NULL;
}
