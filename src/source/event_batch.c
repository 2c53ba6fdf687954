#include "source/event_batch.h"

static const void *keep(uint8_t **room, const void *bytes, size_t size)
{
	if (!bytes)
		return NULL;
	const void *copy = memcpy(*room, bytes, size);
	*room += size;
	return copy;
}

static size_t keep_sample(struct sample_event *sample, void **storage_out)
{
	size_t kernel_size = sample->kernel_depth * sizeof(uint64_t),
	       user_size = sample->user_depth * sizeof(uint64_t);
	size_t size = kernel_size + user_size + WITNESS_SIZE + sample->stack_size;
	uint8_t *room = *storage_out = xmalloc(size);
	sample->kernel_chain = keep(&room, sample->kernel_chain, kernel_size);
	sample->user_chain = keep(&room, sample->user_chain, user_size);
	sample->witness = keep(&room, sample->witness, WITNESS_SIZE);
	sample->stack = keep(&room, sample->stack, sample->stack_size);
	return size;
}

void event_batch_add(struct event_batch *batch, const struct event *event)
{
	struct kept_event kept = { *event, batch->events.count };
	if (event->kind == EVENT_SAMPLE)
		batch->bytes += keep_sample(&kept.event.sample, &kept.storage);
	else if (event->kind == EVENT_MMAP)
		kept.event.mmap.path = kept.storage = xstrdup(event->mmap.path);
	else if (event->kind == EVENT_EXEC || event->kind == EVENT_RENAME)
		kept.event.name = kept.storage = xstrdup(event->name);
	batch->bytes += sizeof(kept);
	vec_push(&batch->events, kept);
}

static int by_time(const void *a, const void *b)
{
	const struct kept_event *x = a, *y = b;
	return COMPARE(x->event.time_ns, y->event.time_ns) ?: COMPARE(x->arrival, y->arrival);
}

void event_batch_sort(struct event_batch *batch)
{
	vec_sort(&batch->events, by_time);
}

bool event_batch_has_exec(const struct event_batch *batch, pid_t pid, uint64_t from_ns)
{
	vec_for_each(kept, &batch->events) {
		if (kept->event.kind == EVENT_EXEC && kept->event.pid == pid &&
		    kept->event.time_ns >= from_ns)
			return true;
	}
	return false;
}

void event_batch_destroy(struct event_batch *batch)
{
	vec_for_each(kept, &batch->events)
		free(kept->storage);
	vec_free(&batch->events);
	free(batch);
}
