#include "export/jfr_threads.h"

/* Mission Control adds up threads with the same tid, so each further use of one is this much higher. */
#define TID_STEP UINT64_C(10000000000)

static uint32_t name_index(struct jfr_threads *threads, uint32_t process, const char *name)
{
	AUTO_FREE char *key = xasprintf("%u %s", process, name);
	return intern_string(&threads->names, key);
}

struct jfr_threads jfr_threads_of(const struct profile *profile, struct jfr_writer *writer)
{
	struct jfr_threads threads = { profile, writer,
				       .id_by_index = xcalloc(profile->threads.count, sizeof(uint32_t)) };
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		uint32_t name = name_index(&threads, thread->process, thread->name);
		if (name == threads.thread_by_name.count)
			vec_push(&threads.thread_by_name, i);
		else
			threads.thread_by_name.items[name] = PROFILE_NONE;
	}
	return threads;
}

void jfr_threads_deinit(struct jfr_threads *threads)
{
	intern_table_deinit(&threads->keys);
	vec_free(&threads->id_by_key);
	free(threads->id_by_index);
	map_deinit(&threads->uses_by_tid);
	intern_table_deinit(&threads->names);
	vec_free(&threads->thread_by_name);
}

static uint32_t add_group(struct jfr_writer *writer, const struct profile_process *process)
{
	uint32_t container = 0;
	if (*process->container)
		container = jfr_add_constant(writer, JFR_THREAD_GROUP,
					     JFR_VALUES({ 0 }, { .text = process->container }));
	AUTO_FREE char *name = xasprintf("%s (pid %d)", process->name, process->pid);
	return jfr_add_constant(writer, JFR_THREAD_GROUP, JFR_VALUES({ container }, { .text = name }));
}

/* A thread that goes on through the files of a rotating recording is one thread. */
static uint32_t add_thread(struct jfr_threads *threads, const struct profile_thread *thread)
{
	const struct profile *profile = threads->profile;
	const struct profile_process *process = &profile->processes.items[thread->process];
	uint32_t group = add_group(threads->writer, process), tid = (uint32_t)thread->tid;
	AUTO_FREE char *key =
		xasprintf("%u %u %s\n%s", group, tid, profile->runs.items[process->run].host, thread->name);
	uint32_t index = intern_string(&threads->keys, key);
	if (index == threads->id_by_key.count) {
		uint64_t own_tid = tid + TID_STEP * map_insert(&threads->uses_by_tid, tid)->value++;
		struct jfr_value name = { .text = thread->name };
		uint32_t id = jfr_add_constant(threads->writer, JFR_THREAD,
					       JFR_VALUES(name, { own_tid }, name, { 0 }, { group }));
		vec_push(&threads->id_by_key, id);
	}
	return threads->id_by_key.items[index];
}

uint32_t jfr_thread_id(struct jfr_threads *threads, uint32_t thread)
{
	if (thread == PROFILE_NONE)
		return 0;
	if (!threads->id_by_index[thread])
		threads->id_by_index[thread] = add_thread(threads, &threads->profile->threads.items[thread]);
	return threads->id_by_index[thread];
}

uint32_t jfr_thread_id_by_name(struct jfr_threads *threads, uint32_t process, const char *name)
{
	if (!*name)
		return 0;
	uint32_t index = name_index(threads, process, name);
	if (index < threads->thread_by_name.count && threads->thread_by_name.items[index] != PROFILE_NONE)
		return jfr_thread_id(threads, threads->thread_by_name.items[index]);
	return add_thread(threads, &(struct profile_thread){ 0, process, name });
}
