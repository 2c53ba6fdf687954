/* The file format of speedscope: a profile for each thread, with its samples in the order of time. */
#include "base/json.h"
#include "config.h"
#include "export/exporter.h"
#include "export/sample_group.h"
#include "export/used.h"
#include "profile/measure.h"
#include "profile/path.h"

static void put_frames(struct json *json, const struct profile *profile, const struct used *used)
{
	json_begin_object(json, "shared");
	json_begin_array(json, "frames");
	vec_for_each(index, &used->functions.indexes) {
		const struct profile_function *function = &profile->functions.items[*index];
		json_begin_object(json, NULL);
		json_string(json, "name", function->export_name);
		if (*function->file || *function->module)
			json_string(json, "file", *function->file ? function->file : function->module);
		if (function->line)
			json_uint(json, "line", function->line);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_thread(struct json *json, const struct profile *profile, const struct used *used,
		       const struct measure *measure, const struct sample_group *samples)
{
	const struct profile_thread *thread = &profile->threads.items[samples->items[0]->thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	AUTO_FREE char *name =
		xasprintf("%s %d: %s %d", process->name, process->pid, thread->name, thread->tid);
	json_begin_object(json, NULL);
	json_string(json, "type", "sampled");
	json_string(json, "name", name);
	json_string(json, "unit", measure->is_amount ? measure->unit : "none");

	AUTO_PATH path = { 0 };
	json_begin_array(json, "samples");
	vec_for_each(sample, samples) {
		call_path_of_stack(profile, (*sample)->stack, &path);
		json_begin_array(json, NULL);
		vec_for_each(step, &path)
			json_uint(json, NULL, used->functions.numbers[step->function]);
		json_end_array(json);
	}
	json_end_array(json);

	uint64_t total = 0;
	json_begin_array(json, "weights");
	vec_for_each(sample, samples) {
		json_uint(json, NULL, measure_value(measure, *sample));
		total += measure_value(measure, *sample);
	}
	json_end_array(json);
	json_uint(json, "startValue", 0);
	json_uint(json, "endValue", total);
	json_end_object(json);
}

static int compare_busiest_first(const void *left, const void *right, void *values_pointer)
{
	const struct sample_group *a = left, *b = right;
	const uint64_t *values = values_pointer;
	return COMPARE(values[b->items[0]->thread], values[a->items[0]->thread])
		       ?: COMPARE(a->items, b->items);
}

static struct error *write_speedscope(const struct profile *profile, const struct export_options *options,
				      FILE *out)
{
	(void)options;
	AUTO_USED used = used_of(profile);
	AUTO_SAMPLE_GROUPS threads = sample_groups_of(profile, GROUP_BY_THREAD);
	struct measure measure = measure_of(profile);
	AUTO_FREE uint64_t *values = measure_by_thread(&measure, profile);
	if (threads.count)
		qsort_r(threads.items, threads.count, sizeof(*threads.items), compare_busiest_first, values);

	struct json json = { .out = out };
	json_begin_object(&json, NULL);
	json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(&json, "exporter", "jitsight " JITSIGHT_VERSION);
	json_string(&json, "name", export_title(profile));
	put_frames(&json, profile, &used);
	json_begin_array(&json, "profiles");
	vec_for_each(samples, &threads)
		put_thread(&json, profile, &used, &measure, samples);
	json_end_array(&json);
	json_end_object(&json);
	fputc('\n', out);
	return NULL;
}

const struct exporter speedscope_exporter = {
	.name = "speedscope",
	.suffix = ".speedscope.json",
	.write = write_speedscope,
};
