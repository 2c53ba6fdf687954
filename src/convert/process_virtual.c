/* Virtual threads: their place among a recording's threads, and the samples of those that are unmounted. */
#include <ctype.h>

#include "base/hash.h"
#include "convert/process_state.h"

/* A server may start one for each request, and views have a row for each thread. */
enum { MAX_ALIKE = 256, MAX_VIRTUAL_THREADS = 4096 };
#define POOLED_NAME "virtual threads"

/* Looking for unmounted threads may take one part in this many of the time. */
enum { UNMOUNTED_TIME_SHARE = 20 };

/* "handler-*" for "handler-17". */
static char *without_numbers(const char *name)
{
	char *pattern = xstrdup(name), *end = pattern;
	for (; *name; name++) {
		if (!isdigit((unsigned char)*name))
			*end++ = *name;
		else if (!isdigit((unsigned char)name[1]))
			*end++ = '*';
	}
	*end = '\0';
	return pattern;
}

static uint64_t key_of(const char *name, uint64_t id)
{
	return hash_bytes(name, strlen(name), id);
}

static uint32_t publish(struct process_state *state, const char *name, pid_t id)
{
	struct map_entry *entry = map_insert(&state->virtual.numbers, key_of(name, (uint64_t)id));
	if (!entry->value) {
		entry->value = ++state->context->last_number;
		record_batch_add(state->context->records,
				 &(struct batch_record){ BATCH_THREAD, state->number, (char *)name,
							 .task = { entry->value, id } });
	}
	return entry->value;
}

uint32_t process_state_publish_virtual_thread(struct process_state *state,
					      const struct virtual_thread *thread)
{
	struct virtual_threads *all = &state->virtual;
	process_state_publish(state);
	const struct map_entry *known = map_find(&all->numbers, key_of(thread->name, thread->id));
	if (known)
		return known->value;

	AUTO_FREE char *pattern = without_numbers(thread->name);
	bool has_room = all->numbers.count < MAX_VIRTUAL_THREADS;
	if (!*pattern || (!has_room && !map_find(&all->numbers, key_of(pattern, 0))))
		return publish(state, POOLED_NAME, 0);
	if (has_room && thread->id <= INT32_MAX &&
	    map_insert(&all->alike, key_of(pattern, 0))->value++ < MAX_ALIKE)
		return publish(state, thread->name, (pid_t)thread->id);
	return publish(state, pattern, 0);
}

void process_state_forget_virtual_threads(struct process_state *state)
{
	map_deinit(&state->virtual.numbers);
	map_deinit(&state->virtual.alike);
}

size_t process_state_add_unmounted(struct process_state *state, const struct event *event)
{
	struct virtual_threads *all = &state->virtual;
	struct record_batch *out = state->context->records;
	const struct memory *memory = state->target.process->memory;
	struct event now = *event;
	now.time_ns = memory_now_ns(memory);
	all->owed_ns += event->sample.weight;
	if (now.time_ns < all->next_look_ns)
		return 0;

	uint64_t cpu_ns = memory_clock_ns(memory, CLOCK_THREAD_CPUTIME_ID);
	const struct unmounted_samples *found =
		unwinder_sample_unmounted(state->unwinder, &now, &out->frames);
	if (!found)
		return 0;
	vec_for_each(sample, found) {
		struct sample_record record = {
			.time_ns = event->time_ns,
			.weight = (uint64_t)MIN(sample->stands_for * (double)all->owed_ns,
						(double)INT64_MAX / 2),
			.thread = process_state_publish_virtual_thread(state, &sample->thread),
			.stream = event->sample.stream,
			.first_frame = (uint32_t)sample->first_frame,
			.frame_count = (uint32_t)sample->frame_count,
			.waiting = sample->waiting,
		};
		record_batch_add(out,
				 &(struct batch_record){ BATCH_SAMPLE, state->number, .sample = record });
	}
	all->owed_ns = 0;

	// The first looks read classes and methods, and must not put off the next for long.
	uint64_t cost_ns = memory_clock_ns(memory, CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	all->next_look_ns = now.time_ns + MIN(cost_ns, all->last_cost_ns) * UNMOUNTED_TIME_SHARE;
	all->last_cost_ns = cost_ns;
	return found->count;
}
