#include "source/event_batch.h"

#include "base/prefetch.h"

enum { MAX_CHUNK_SIZE = 256 << 10 };

/* Most batches are small, so chunks grow with theirs. */
static const void *keep(struct event_batch *batch, const void *bytes, size_t size)
{
	if (!bytes)
		return NULL;
	size_t taken = roundup(size, sizeof(uint64_t));
	if (taken >= batch->room) {
		batch->room = taken + MIN(batch->bytes, MAX_CHUNK_SIZE);
		vec_push(&batch->chunks, batch->next = xmalloc(batch->room));
	}
	void *kept = memcpy(batch->next, bytes, size);
	batch->next += taken;
	batch->room -= taken;
	batch->bytes += taken;
	return kept;
}

static void keep_sample(struct event_batch *batch, struct sample_event *sample)
{
	sample->kernel_chain = keep(batch, sample->kernel_chain, sample->kernel_depth * sizeof(uint64_t));
	sample->user_chain = keep(batch, sample->user_chain, sample->user_depth * sizeof(uint64_t));
	sample->witness = keep(batch, sample->witness, WITNESS_SIZE);
	sample->stack.bytes = keep(batch, sample->stack.bytes, sample->stack.size);
	sample->blocks = keep(batch, sample->blocks, sample->block_count * sizeof(*sample->blocks));
	if (sample->capture) {
		shared_hold(&sample->capture->shared);
		batch->bytes += capture_size(sample->capture);
	}
}

void event_batch_add(struct event_batch *batch, const struct event *event)
{
	struct kept_event kept = { *event, batch->events.count };
	batch->bytes += sizeof(kept);
	if (event->kind == EVENT_SAMPLE)
		keep_sample(batch, &kept.event.sample);
	else if (event->kind == EVENT_MMAP)
		kept.event.mmap.path = keep(batch, event->mmap.path, strlen(event->mmap.path) + 1);
	else if (event->kind == EVENT_EXEC || event->kind == EVENT_RENAME)
		kept.event.name = keep(batch, event->name, strlen(event->name) + 1);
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

void event_batch_prefetch_after(const struct event_batch *batch, const struct kept_event *kept)
{
	const struct kept_event *next = kept + 1;
	if (kept != vec_last(&batch->events) && next->event.kind == EVENT_SAMPLE)
		prefetch(next->event.sample.stack.bytes, next->event.sample.stack.size);
}

void event_batch_destroy(struct event_batch *batch)
{
	vec_for_each(kept, &batch->events) {
		if (kept->event.kind == EVENT_SAMPLE)
			capture_drop(kept->event.sample.capture);
	}
	vec_for_each(chunk, &batch->chunks)
		free(*chunk);
	vec_free(&batch->chunks);
	vec_free(&batch->events);
	free(batch);
}
