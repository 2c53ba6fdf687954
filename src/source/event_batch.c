#include "source/event_batch.h"

/* One allocation holds all that a sample points to, but its capture. A first pass, without it, only adds up
 * the sizes. */
struct storage {
	uint8_t *bytes;
	size_t size;
};

static void *keep(struct storage *storage, const void *bytes, size_t size)
{
	size_t at = storage->size;
	storage->size += bytes ? roundup(size, sizeof(uint64_t)) : 0;
	return bytes && storage->bytes ? memcpy(storage->bytes + at, bytes, size) : NULL;
}

static struct sample_event copy_sample(const struct sample_event *sample, struct storage *storage)
{
	struct sample_event copy = *sample;
	copy.kernel_chain = keep(storage, sample->kernel_chain, sample->kernel_depth * sizeof(uint64_t));
	copy.user_chain = keep(storage, sample->user_chain, sample->user_depth * sizeof(uint64_t));
	copy.witness = keep(storage, sample->witness, WITNESS_SIZE);
	copy.blocks = keep(storage, sample->blocks, sample->block_count * sizeof(*sample->blocks));
	copy.stack.bytes = keep(storage, sample->stack.bytes, sample->stack.size);
	return copy;
}

static size_t keep_sample(struct sample_event *sample, void **storage_out)
{
	struct storage storage = { 0 };
	copy_sample(sample, &storage);
	storage = (struct storage){ *storage_out = xmalloc(storage.size) };
	*sample = copy_sample(sample, &storage);
	if (!sample->capture)
		return storage.size;
	shared_hold(&sample->capture->shared);
	return storage.size + capture_size(sample->capture);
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
	vec_for_each(kept, &batch->events) {
		if (kept->event.kind == EVENT_SAMPLE)
			capture_drop(kept->event.sample.capture);
		free(kept->storage);
	}
	vec_free(&batch->events);
	free(batch);
}
