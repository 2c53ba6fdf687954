#include "profile/programs.h"

#include "os/cgroup.h"

enum { SHORT_ID_LENGTH = 12 };

static int busiest_first(const void *left, const void *right)
{
	const struct program *a = left, *b = right;
	return COMPARE(b->value, a->value) ?: strcmp(a->name, b->name) ?: strcmp(a->container, b->container);
}

static struct programs add_up(const struct profile *profile, const struct measure *measure,
			      bool keeps_samples)
{
	struct programs programs = { 0 };
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	CLEANUP(map_deinit) struct map pids_seen = { 0 };
	samples_for_each(sample, &profile->samples) {
		const struct profile_process *process =
			&profile->processes.items[profile->threads.items[sample->thread].process];
		const char *key[] = { process->name, process->container };
		uint32_t id = intern(&ids, key, sizeof(key), NULL);
		if (id >= programs.count)
			vec_push(&programs, (struct program){ process->name, process->container });

		struct program *program = &programs.items[id];
		if (keeps_samples)
			vec_push(&program->samples, *sample);
		program->value += measure_value(measure, sample);
		program->pid_count += !map_insert(&pids_seen, map_pair(id, (uint32_t)process->pid))->value++;
	}
	vec_sort(&programs, busiest_first);
	return programs;
}

struct programs programs_of(const struct profile *profile, const struct measure *measure)
{
	return add_up(profile, measure, false);
}

struct programs programs_with_samples(const struct profile *profile, const struct measure *measure)
{
	return add_up(profile, measure, true);
}

void programs_deinit(struct programs *programs)
{
	vec_for_each(program, programs)
		vec_free(&program->samples);
	vec_free(programs);
}

int container_short_length(const char *container)
{
	return is_container_id(container) ? SHORT_ID_LENGTH : (int)strlen(container);
}
