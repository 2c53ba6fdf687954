#include "source/perf/ring_reader.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/queue.h"
#include "base/thread.h"
#include "os/time_namespace.h"
#include "source/perf/decode.h"

enum { BUSY_INTERVAL_MS = 4, IDLE_INTERVAL_MS = 32, LONG_CHANGE_SIZE = 1024 };

/* With that much queued samples are dropped, and with the second all events are. */
enum { MAX_QUEUED_SAMPLES_SIZE = 32 << 20, MAX_QUEUED_SIZE = 48 << 20 };

struct ring_reader {
	struct ring_set *source;
	pthread_t thread;
	pthread_mutex_t lock; // Of whoever empties the rings.
	bool running;
	atomic_bool stopping;
	int stop_fd, ready_fd;
	struct queue *batches;
	uint64_t interval_ms, due_ns; // Of the consumer.
	uint64_t clock_ahead_ns; // How far our clock is ahead of that of the records.
	struct buffer scratch;
	struct map id_by_thread_and_ring;
	uint64_t lost_by_kernel; // As far as its records have said.
	struct event lost_samples, lost_changes; // Not yet queued, if they have a time.
};

/* Of the events that a thread has for one ring, only the first that was heard from counts. */
static bool is_repeat(struct ring_reader *reader, uint32_t ring, const struct event *event,
		      const struct perf_origin *origin)
{
	struct map_entry *first =
		map_insert(&reader->id_by_thread_and_ring, map_pair((uint32_t)origin->tid, ring));
	if (first->value && first->value != origin->id)
		return true;
	first->value = origin->id;

	// A tid is used again.
	bool fresh = event->kind == EVENT_FORK || event->kind == EVENT_EXIT;
	for (uint32_t i = 0; fresh && i < reader->source->rings.count; i++)
		map_remove(&reader->id_by_thread_and_ring, map_pair((uint32_t)event->tid, i));
	return false;
}

static void add_loss(struct event *loss, uint64_t time_ns, uint64_t count)
{
	loss->time_ns = MIN(loss->time_ns ?: time_ns, time_ns);
	loss->lost += count;
}

static void take_loss(struct event *loss, struct event_batch *batch)
{
	if (loss->time_ns)
		event_batch_add(batch, loss);
	*loss = (struct event){ loss->kind };
}

/* @param drops Its events are only counted. */
static void read_ring(struct ring_reader *reader, uint32_t index, uint64_t until_ns, bool drops,
		      struct event_batch *batch)
{
	struct perf_ring *ring = &reader->source->rings.items[index];
	enum ring_role role = index % RING_ROLES;
	struct event *loss = role == RING_SAMPLES ? &reader->lost_samples : &reader->lost_changes;
	uint64_t last_ns = until_ns;
	bool was_full = ring->size - (ring->head - ring->tail) < LONG_CHANGE_SIZE;

	for (const struct perf_event_header *record; (record = perf_ring_peek(ring, &reader->scratch));
	     perf_ring_consume(ring, record)) {
		struct event event;
		struct perf_origin origin;
		if (!perf_decode(&reader->source->attrs[role], record, &event, &origin))
			continue;
		if (event.time_ns > until_ns)
			break;
		last_ns = event.time_ns;
		if (event.kind == EVENT_LOST_SAMPLES) {
			reader->lost_by_kernel += role == RING_SAMPLES ? event.lost : 0;
			add_loss(loss, event.time_ns, event.lost);
			continue;
		}
		if (reader->source->may_repeat && is_repeat(reader, index, &event, &origin))
			continue;

		if (event.kind == EVENT_SAMPLE && reader->source->witnesses)
			event.sample.witness = witnesses_match(reader->source->witnesses, ring->cpu, &event);
		if (drops)
			add_loss(loss, event.time_ns, event.kind != EVENT_THROTTLED);
		else
			event_batch_add(batch, &event);
	}

	// The kernel owns up to a loss only with the ring's next record, which may never come.
	if (was_full && role == RING_CHANGES)
		add_loss(loss, last_ns, 0);
}

/*
 * A change is in its ring before the call that made it returns, and so before any sample that depends on
 * it is taken. Reading the clock first therefore gives a time up to which no ring has more to say.
 */
static bool read_rings_locked(struct ring_reader *reader)
{
	uint64_t now_ns = clock_now_ns() - reader->clock_ahead_ns;
	size_t queued = queue_bytes(reader->batches);
	bool drops[RING_ROLES] = { queued >= MAX_QUEUED_SAMPLES_SIZE, queued >= MAX_QUEUED_SIZE };
	vec_for_each(ring, &reader->source->rings)
		perf_ring_look(ring);
	if (reader->source->witnesses)
		witnesses_collect(reader->source->witnesses);

	SCOPED(event_batch) batch = NEW(struct event_batch);
	for (uint32_t i = 0; i < reader->source->rings.count; i++)
		read_ring(reader, i, now_ns, drops[i % RING_ROLES], batch);
	if (!drops[RING_CHANGES] || reader->stopping) {
		take_loss(&reader->lost_samples, batch);
		take_loss(&reader->lost_changes, batch);
	}
	if (!batch->events.count)
		return false;

	event_batch_sort(batch);
	vec_for_each(kept, &batch->events)
		kept->event.time_ns += reader->clock_ahead_ns;
	size_t bytes = batch->bytes;
	queue_push(reader->batches, TAKE(batch), bytes);
	return true;
}

static bool read_rings(struct ring_reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	bool any = read_rings_locked(reader);
	pthread_mutex_unlock(&reader->lock);
	return any;
}

static void *run(void *argument)
{
	struct ring_reader *reader = argument;
	AUTO_VEC(struct pollfd) fds = { 0 };
	vec_push(&fds, (struct pollfd){ reader->stop_fd, POLLIN });
	vec_for_each(ring, &reader->source->rings)
		vec_push(&fds, (struct pollfd){ ring->fd, POLLIN });

	thread_hurry(gettid());
	while (!reader->stopping) {
		poll(fds.items, fds.count, -1);
		if (read_rings(reader))
			wakeup_signal(reader->ready_fd);
	}
	read_rings(reader);
	return NULL;
}

struct error *ring_reader_resume(struct ring_reader *reader)
{
	reader->stopping = false;
	wakeup_clear(reader->stop_fd);
	TRY(thread_start("rings", run, reader, &reader->thread));
	reader->running = true;
	return NULL;
}

struct error *ring_reader_start(struct ring_set *source, int ready_fd, struct ring_reader **reader_out)
{
	int stop_fd = wakeup_create();
	if (stop_fd < 0)
		return error_from_errno(errno, "cannot start to read the samples");
	struct ring_reader *reader = NEW(struct ring_reader);
	reader->source = source;
	pthread_mutex_init(&reader->lock, NULL);
	reader->stop_fd = stop_fd;
	reader->ready_fd = ready_fd;
	reader->batches = queue_create(MAX_QUEUED_SIZE);
	reader->lost_samples.kind = EVENT_LOST_SAMPLES;
	reader->lost_changes.kind = EVENT_LOST_CHANGES;
	reader->clock_ahead_ns = time_offsets_own().monotonic_ns;
	struct error *err = ring_reader_resume(reader);
	if (err)
		ring_reader_destroy(reader);
	else
		*reader_out = reader;
	return err;
}

uint64_t ring_reader_due_ns(const struct ring_reader *reader)
{
	return reader->running ? reader->due_ns : UINT64_MAX;
}

struct event_batch *ring_reader_next(struct ring_reader *reader)
{
	struct event_batch *batch = queue_pop(reader->batches, false);
	uint64_t now_ns = clock_now_ns();
	if (!batch && now_ns < ring_reader_due_ns(reader))
		return NULL;
	if (!batch && read_rings(reader))
		batch = queue_pop(reader->batches, false);
	reader->interval_ms = batch ? BUSY_INTERVAL_MS : MIN(reader->interval_ms + 1, IDLE_INTERVAL_MS);
	reader->due_ns = now_ns + reader->interval_ms * NS_PER_MS;
	return batch;
}

void ring_reader_hurry(struct ring_reader *reader)
{
	reader->due_ns = 0;
}

static bool has_exec(const void *batch, const void *pid)
{
	return event_batch_has_exec(batch, *(const pid_t *)pid, 0);
}

bool ring_reader_has_exec(struct ring_reader *reader, pid_t pid)
{
	read_rings(reader);
	return queue_has(reader->batches, has_exec, &pid);
}

void ring_reader_stop(struct ring_reader *reader)
{
	if (!reader->running)
		return;
	reader->stopping = true;
	wakeup_signal(reader->stop_fd);
	pthread_join(reader->thread, NULL);
	reader->running = false;
}

void ring_reader_settle_losses(struct ring_reader *reader, uint64_t lost_in_all)
{
	if (lost_in_all <= reader->lost_by_kernel)
		return;
	struct event_batch *batch = NEW(struct event_batch);
	event_batch_add(batch, &(struct event){ EVENT_LOST_SAMPLES, clock_now_ns(),
						.lost = lost_in_all - reader->lost_by_kernel });
	queue_push(reader->batches, batch, batch->bytes);
}

void ring_reader_destroy(struct ring_reader *reader)
{
	ring_reader_stop(reader);
	for (struct event_batch *batch; (batch = ring_reader_next(reader));)
		event_batch_destroy(batch);
	queue_destroy(reader->batches);
	pthread_mutex_destroy(&reader->lock);
	fd_close(&reader->stop_fd);
	buffer_deinit(&reader->scratch);
	map_deinit(&reader->id_by_thread_and_ring);
	free(reader);
}
