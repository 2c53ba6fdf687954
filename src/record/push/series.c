#include "record/push/series.h"

#include <ctype.h>

#include "export/pprof.h"
#include "format/gzip.h"
#include "profile/programs.h"

/* By default Pyroscope refuses a pprof of more than 16,000 stacks or 4 MB. */
enum { MAX_SAMPLES_IN_PPROF = 8000 };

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

static struct labels labels_of(struct profile *profile, const struct program *program, const char *type,
			       const struct labels *given)
{
	const struct label defaults[] = {
		{ "__name__", strcmp(type, "cpu") == 0 ? "process_cpu" : type },
		{ "service_name", *program->name ? program->name : "unknown" },
		{ "process_name", program->name },
		{ "container_id", program->container },
		{ "host_name", profile->runs.items[0].host },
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

/* Each pprof has a time of its own: a store may take two of one series and time for copies. */
static struct error *add_pprofs(const struct profile *profile, struct program *program, struct series *series)
{
	struct profile_sample *samples = program->samples.items;
	vec_for_each(sample, &program->samples)
		sample->thread = samples[0].thread; // So that equal stacks add up.

	const struct profile_run *whole = &profile->runs.items[0];
	for (size_t first = 0, end; first < program->samples.count; first = end) {
		end = MIN(first + MAX_SAMPLES_IN_PPROF, program->samples.count);
		struct profile_run run = *whole;
		run.start_ns = first ? samples[first].time_ns : whole->start_ns;
		run.end_ns = end < program->samples.count ? samples[end].time_ns : whole->end_ns;
		run.wall_ns += run.start_ns - whole->start_ns;
		run.command = ""; // It may hold a secret.

		struct profile part = *profile;
		part.runs.items = &run;
		part.duration_ns = run.end_ns - run.start_ns;
		part.samples.items = samples + first;
		part.samples.count = end - first;

		AUTO_BUFFER message = { 0 };
		pprof_encode(&part, PPROF_FEW_LABELS, &message);
		vec_push(&series->pprofs, (struct buffer){ 0 });
		TRY(gzip_compress(&message, vec_last(&series->pprofs)));
	}
	return NULL;
}

struct error *series_split(struct profile *profile, const struct labels *labels, struct series_list *list)
{
	vec_for_each(stream, &profile->streams)
		stream->event = plain_name(profile, stream->event);
	struct measure measure = measure_of(profile);
	const char *type = pprof_weight_type(&measure).name;

	AUTO_PROGRAMS programs = programs_of(profile, &measure);
	vec_for_each(program, &programs) {
		vec_push(list, (struct series){ labels_of(profile, program, type, labels) });
		TRY(add_pprofs(profile, program, vec_last(list)));
	}
	return NULL;
}

void series_list_deinit(struct series_list *list)
{
	vec_for_each(series, list) {
		vec_for_each(pprof, &series->pprofs)
			buffer_deinit(pprof);
		vec_free(&series->pprofs);
		vec_free(&series->labels);
	}
	vec_free(list);
}
