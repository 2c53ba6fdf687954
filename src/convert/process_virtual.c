/* Virtual threads: their place among a recording's threads, and the samples of those that are unmounted. */
#include <ctype.h>

#include "base/hash.h"
#include "convert/process_state.h"

/* A server may start one for each request, and views have a row for each thread. */
enum { MAX_ALIKE = 256, MAX_VIRTUAL_THREADS = 4096 };
#define POOLED_NAME "virtual threads"

/* Looking for unmounted threads may take one part in this many of the time. */
enum { WALL_TIME_SHARE = 20, LOCKS_TIME_SHARE = 50 };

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

static void add_unmounted(struct process_state *state, const struct event *event,
			  const struct unmounted_sample *sample, uint64_t weight)
{
	struct record_batch *out = state->context->records;
	struct sample_record record = {
		.time_ns = event->time_ns,
		.weight = (uint64_t)MIN(sample->stands_for * (double)weight, (double)INT64_MAX / 2),
		.thread = process_state_publish_virtual_thread(state, &sample->thread),
		.stream = event->sample.stream,
		.first_frame = (uint32_t)sample->first_frame,
		.frame_count = (uint32_t)sample->frame_count,
		.waiting = sample->waiting,
	};
	struct label labels[] = { { "lock", sample->lock.name }, { "holder", sample->lock.holder } };
	size_t label_count = sample->lock.name ? 1 + (sample->lock.holder != NULL) : 0;
	if (label_count) {
		// The frames of the other samples follow, so these are copied to where a leaf has room.
		record.first_frame = (uint32_t)out->frames.count;
		for (size_t i = 0; i < sample->frame_count; i++) {
			frame_hold(&out->frames.items[sample->first_frame + i]);
			vec_push(&out->frames, out->frames.items[sample->first_frame + i]);
		}
		leaves_add(&state->context->leaves, labels[0], &out->frames, record.first_frame);
		record.frame_count++;
	}
	record_batch_add(out, &(struct batch_record){ BATCH_SAMPLE, state->number,
						      .labels = { labels, label_count }, .sample = record });
}

size_t process_state_add_unmounted(struct process_state *state, const struct event *event)
{
	bool is_for_locks = sample_lock_wait(&event->sample);
	struct unmounted_pace *pace = is_for_locks ? &state->virtual.locks : &state->virtual.wall;
	const struct memory *memory = state->target.process->memory;
	struct event now = *event;
	now.time_ns = memory_now_ns(memory);
	pace->owed_ns += event->sample.weight;
	if (now.time_ns < pace->next_look_ns)
		return 0;

	uint64_t cpu_ns = memory_clock_ns(memory, CLOCK_THREAD_CPUTIME_ID);
	const struct unmounted_samples *found =
		unwinder_sample_unmounted(state->unwinder, &now, &state->context->records->frames);
	if (!found)
		return 0;
	vec_for_each(sample, found)
		add_unmounted(state, event, sample, pace->owed_ns);
	pace->owed_ns = 0;

	// The first looks read classes and methods, and must not put off the next for long.
	uint64_t cost_ns = memory_clock_ns(memory, CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	uint64_t share = is_for_locks ? LOCKS_TIME_SHARE : WALL_TIME_SHARE;
	pace->next_look_ns = now.time_ns + MIN(cost_ns, pace->last_cost_ns) * share;
	pace->last_cost_ns = cost_ns;
	return found->count;
}
