#include "source/perf/ring_reader.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/queue.h"
#include "base/thread.h"
#include "source/perf/decode.h"

enum { BUSY_INTERVAL_MS = 4, IDLE_INTERVAL_MS = 32, MAX_QUEUED_BYTES = 32 << 20, LONG_CHANGE_SIZE = 1024 };

struct drain {
	struct drain_source *source;
	pthread_t thread;
	pthread_mutex_t lock; // Of whoever empties the rings.
	bool running;
	atomic_bool stopping;
	int stop_fd, ready_fd;
	struct queue *batches;
	uint64_t interval_ms, due_ns; // Of the consumer.
	struct buffer scratch;
	struct map id_by_thread_and_ring;
	uint64_t lost_by_kernel; // As far as its records have said.
};

/* Of the events that a thread has for one ring, only the first that was heard from counts. */
static bool is_repeat(struct drain *drain, uint32_t ring, const struct event *event,
		      const struct perf_origin *origin)
{
	struct map_entry *first =
		map_insert(&drain->id_by_thread_and_ring, map_pair((uint32_t)origin->tid, ring));
	if (first->value && first->value != origin->id)
		return true;
	first->value = origin->id;

	// A tid is used again.
	bool fresh = event->kind == EVENT_FORK || event->kind == EVENT_EXIT;
	for (uint32_t i = 0; fresh && i < drain->source->rings.count; i++)
		map_remove(&drain->id_by_thread_and_ring, map_pair((uint32_t)event->tid, i));
	return false;
}

/* @return How many samples it dropped. */
static uint64_t drain_ring(struct drain *drain, uint32_t index, uint64_t until_ns, bool drop_samples,
			   struct batch *batch)
{
	struct perf_ring *ring = &drain->source->rings.items[index];
	enum ring_role role = index % RING_ROLES;
	uint64_t dropped = 0, last_ns = until_ns;
	bool was_full = ring->size - (ring->head - ring->tail) < LONG_CHANGE_SIZE;

	for (const struct perf_event_header *record; (record = perf_ring_peek(ring, &drain->scratch));
	     perf_ring_consume(ring, record)) {
		struct event event;
		struct perf_origin origin;
		if (!perf_decode(&drain->source->attrs[role], record, &event, &origin))
			continue;
		if (event.time_ns > until_ns)
			break;
		last_ns = event.time_ns;
		if (event.kind == EVENT_LOST_SAMPLES && role == RING_CHANGES)
			event.kind = EVENT_LOST_CHANGES;
		else if (event.kind == EVENT_LOST_SAMPLES)
			drain->lost_by_kernel += event.lost;
		else if (drain->source->may_repeat && is_repeat(drain, index, &event, &origin))
			continue;

		if (event.kind == EVENT_SAMPLE && drain->source->witnesses)
			event.sample.witness = witnesses_match(drain->source->witnesses, ring->cpu, &event);
		if (event.kind == EVENT_SAMPLE && drop_samples)
			dropped++;
		else
			batch_add(batch, &event);
	}

	// The kernel owns up to a loss only with the ring's next record, which may never come.
	if (was_full && role == RING_CHANGES)
		batch_add(batch, &(struct event){ EVENT_LOST_CHANGES, last_ns });
	return dropped;
}

/*
 * A change is in its ring before the call that made it returns, and so before any sample that depends on
 * it is taken. Reading the clock first therefore gives a time up to which no ring has more to say.
 */
static bool drain_rings_locked(struct drain *drain)
{
	uint64_t now_ns = clock_now_ns(), dropped = 0;
	bool behind = queue_is_full(drain->batches);
	vec_for_each(ring, &drain->source->rings)
		perf_ring_look(ring);
	if (drain->source->witnesses)
		witnesses_collect(drain->source->witnesses);

	SCOPED(batch) batch = NEW(struct batch);
	for (uint32_t i = 0; i < drain->source->rings.count; i++)
		dropped += drain_ring(drain, i, now_ns, behind, batch);
	if (dropped)
		batch_add(batch, &(struct event){ EVENT_LOST_SAMPLES, now_ns, .lost = dropped });
	if (!batch->events.count)
		return false;

	batch_sort(batch);
	size_t bytes = batch->bytes;
	queue_push(drain->batches, TAKE(batch), bytes);
	return true;
}

static bool drain_rings(struct drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	bool any = drain_rings_locked(drain);
	pthread_mutex_unlock(&drain->lock);
	return any;
}

static void *run(void *argument)
{
	struct drain *drain = argument;
	AUTO_VEC(struct pollfd) fds = { 0 };
	vec_push(&fds, (struct pollfd){ drain->stop_fd, POLLIN });
	vec_for_each(ring, &drain->source->rings)
		vec_push(&fds, (struct pollfd){ ring->fd, POLLIN });

	thread_hurry();
	while (!drain->stopping) {
		poll(fds.items, fds.count, -1);
		if (drain_rings(drain))
			wakeup_signal(drain->ready_fd);
	}
	drain_rings(drain);
	return NULL;
}

struct error *drain_start(struct drain_source *source, struct drain **drain_out)
{
	struct drain *drain = NEW(struct drain);
	drain->source = source;
	pthread_mutex_init(&drain->lock, NULL);
	drain->stop_fd = wakeup_create();
	drain->ready_fd = wakeup_create();
	drain->batches = queue_create(MAX_QUEUED_BYTES);
	struct error *err = thread_start("drain", run, drain, &drain->thread);
	drain->running = !err;
	if (err)
		drain_destroy(drain);
	else
		*drain_out = drain;
	return err;
}

int drain_fd(const struct drain *drain)
{
	return drain->ready_fd;
}

uint64_t drain_due_ns(const struct drain *drain)
{
	return drain->running ? drain->due_ns : UINT64_MAX;
}

struct batch *drain_next(struct drain *drain)
{
	struct batch *batch = queue_pop(drain->batches, false);
	uint64_t now_ns = clock_now_ns();
	if (!batch && now_ns < drain_due_ns(drain))
		return NULL;
	if (!batch && drain_rings(drain))
		batch = queue_pop(drain->batches, false);
	drain->interval_ms = batch ? BUSY_INTERVAL_MS : MIN(drain->interval_ms + 1, IDLE_INTERVAL_MS);
	drain->due_ns = now_ns + drain->interval_ms * NS_PER_MS;
	return batch;
}

static bool has_exec(const void *batch, const void *pid)
{
	return batch_has_exec(batch, *(const pid_t *)pid, 0);
}

bool drain_has_exec(struct drain *drain, pid_t pid)
{
	drain_rings(drain);
	return queue_has(drain->batches, has_exec, &pid);
}

void drain_stop(struct drain *drain)
{
	if (!drain->running)
		return;
	drain->stopping = true;
	wakeup_signal(drain->stop_fd);
	pthread_join(drain->thread, NULL);
	drain->running = false;
}

void drain_settle_losses(struct drain *drain, uint64_t lost_in_all)
{
	if (lost_in_all <= drain->lost_by_kernel)
		return;
	struct batch *batch = NEW(struct batch);
	batch_add(batch, &(struct event){ EVENT_LOST_SAMPLES, clock_now_ns(),
					  .lost = lost_in_all - drain->lost_by_kernel });
	queue_push(drain->batches, batch, batch->bytes);
}

void drain_destroy(struct drain *drain)
{
	drain_stop(drain);
	for (struct batch *batch; (batch = drain_next(drain));)
		batch_destroy(batch);
	queue_destroy(drain->batches);
	pthread_mutex_destroy(&drain->lock);
	fd_close(&drain->stop_fd);
	fd_close(&drain->ready_fd);
	buffer_deinit(&drain->scratch);
	map_deinit(&drain->id_by_thread_and_ring);
	free(drain);
}
