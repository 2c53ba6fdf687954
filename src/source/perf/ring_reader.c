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
#include "source/perf/backlog.h"
#include "source/perf/capture_threads.h"
#include "source/perf/compact_samples.h"
#include "source/perf/repeats.h"
#include "source/perf/target_events.h"
#include "source/perf/thinning.h"

enum { BUSY_INTERVAL_MS = 4, IDLE_INTERVAL_MS = 32, LONG_CHANGE_SIZE = 1024 };

struct ring_reader {
	struct ring_set *source;
	pthread_t thread;
	pthread_mutex_t lock; // Of whoever empties the rings.
	bool running;
	atomic_bool stopping;
	int wake_fd;
	struct event_sink *sink;
	bool captures;
	struct capture_threads *capture_threads; // NULL unless it captures, and is running.
	struct queue *batches;
	uint64_t interval_ms, due_ns; // Of the consumer.
	uint64_t clock_ahead_ns; // How far our clock is ahead of that of the records.
	struct buffer scratch;
	struct repeats repeats;
	struct compact_samples *compact;
	struct thinning thinning;
	struct backlog_limits limits; // For this read.
	uint64_t read_until_ns;
	uint64_t lost_told; // Of the samples that the kernel has lost.
	atomic_bool has_untold_losses;
	struct event lost_samples, lost_changes, lost_switches; // Not yet queued, if they have a time.
};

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

/* The record does not tell whose samples they were, and those of an event that backs off may not count. */
static void add_kernel_loss(struct ring_reader *reader, const struct event *record, struct event_batch *batch)
{
	const struct ring_set *set = reader->source;
	if (ring_set_template(set, ROLE_SWITCHES))
		event_batch_add(
			batch, &(struct event){ EVENT_LOST_SWITCHES, record->time_ns, .lost = record->lost });
	if (set->backoff && set->counts_losses) {
		reader->has_untold_losses = true;
		return;
	}
	reader->lost_told += record->lost;
	add_loss(&reader->lost_samples, record->time_ns, record->lost);
}

/* @return False if another sample stands for this one too. */
static bool complete_sample(struct ring_reader *reader, uint32_t index, struct event *event)
{
	struct ring_set *set = reader->source;
	struct sample_event *sample = &event->sample;
	struct hit_weight weight = { 1 };
	if (sample->role != SAMPLE_WHOLE)
		weight = backoff_count_hit(set->backoff, sample->hit.breakpoint ?: WAITS_KEY,
					   event->time_ns + reader->clock_ahead_ns, sample);
	else if (set->witnesses && !sample->witness)
		sample->witness = witnesses_match(set->witnesses, set->rings.items[index].cpu, event);
	if (reader->capture_threads && !capture_threads_complete(reader->capture_threads, index, event))
		return false;
	sample->period_ns = sample->period_ns ? sample->weight : 0;
	sample->hit.calls = weight.calls * (double)sample->weight;
	sample->hit.is_too_dense = weight.is_too_dense;
	compact_samples_fit(reader->compact, event);
	return true;
}

/* @return False if another sample stands for this one. */
static bool passes_thinning(struct ring_reader *reader, uint32_t index, struct event *event)
{
	return event->kind != EVENT_SAMPLE || event->sample.role != SAMPLE_WHOLE ||
	       thinning_pass(&reader->thinning, index / RING_ROLES, reader->limits.halvings, &event->sample);
}

static void drop(struct ring_reader *reader, const struct event *event, struct event *loss)
{
	if (event->kind == EVENT_SCHEDULING || (event->kind == EVENT_SAMPLE && event->sample.waiting))
		add_loss(&reader->lost_switches, event->time_ns, 1);
	else if (event->kind == EVENT_SAMPLE)
		add_loss(loss, event->time_ns, 1 + event->sample.left_out);
	else
		add_loss(loss, event->time_ns, event->kind != EVENT_THROTTLED);
}

static void read_ring(struct ring_reader *reader, uint32_t index, uint64_t until_ns,
		      struct event_batch *batch)
{
	struct perf_ring *ring = &reader->source->rings.items[index];
	enum ring_role role = index % RING_ROLES;
	struct event *loss = role == RING_SAMPLES ? &reader->lost_samples : &reader->lost_changes;
	bool drops = role == RING_SAMPLES ? reader->limits.drops_samples : reader->limits.drops_changes;
	uint64_t last_ns = until_ns;
	bool was_full = ring->size - (ring->head - ring->tail) < LONG_CHANGE_SIZE;

	for (const struct perf_event_header *record; (record = perf_ring_peek(ring, &reader->scratch));
	     perf_ring_consume(ring, record)) {
		struct event event;
		struct perf_origin origin;
		struct event_use use;
		if (!ring_set_decode(reader->source, record, &event, &origin, &use))
			continue;
		if (event.time_ns > until_ns)
			break;
		last_ns = event.time_ns;
		if (event.kind == EVENT_LOST_SAMPLES && role == RING_SAMPLES)
			add_kernel_loss(reader, &event, batch);
		else if (event.kind == EVENT_LOST_SAMPLES)
			add_loss(loss, event.time_ns, event.lost);
		else if ((!use.is_compact &&
			  repeats_has(&reader->repeats, reader->source, index, &event, &origin, use)) ||
			 (event.kind == EVENT_SAMPLE && !complete_sample(reader, index, &event)))
			continue;
		else if (drops)
			drop(reader, &event, loss);
		else if (passes_thinning(reader, index, &event))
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
	reader->limits = backlog_limits(queued);
	vec_for_each(ring, &reader->source->rings)
		ring->head = perf_ring_written(ring);
	if (reader->capture_threads)
		now_ns = capture_threads_settle(reader->capture_threads, reader->source, now_ns);
	if (reader->source->witnesses)
		witnesses_collect(reader->source->witnesses);

	SCOPED(event_batch) batch = NEW(struct event_batch);
	for (uint32_t i = 0; i < reader->source->rings.count; i++)
		read_ring(reader, i, now_ns, batch);
	if (!reader->limits.drops_changes || reader->stopping) {
		take_loss(&reader->lost_samples, batch);
		take_loss(&reader->lost_changes, batch);
	}
	if (!reader->limits.drops_samples || reader->stopping)
		take_loss(&reader->lost_switches, batch);
	reader->read_until_ns = now_ns + reader->clock_ahead_ns;
	if (!batch->events.count)
		return false;

	event_batch_sort(batch);
	compact_samples_forget_ended(reader->compact, batch);
	vec_for_each(kept, &batch->events)
		kept->event.time_ns += reader->clock_ahead_ns;
	size_t bytes = backlog_charge(queued, batch->bytes);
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
	vec_push(&fds, (struct pollfd){ reader->wake_fd, POLLIN });
	for (size_t i = 0; i < reader->source->rings.count; i++) {
		if (!reader->capture_threads || i % RING_ROLES != RING_SAMPLES)
			vec_push(&fds, (struct pollfd){ reader->source->rings.items[i].fd, POLLIN });
	}

	while (!reader->stopping) {
		poll(fds.items, fds.count, -1);
		if (fds.items[0].revents)
			wakeup_clear(reader->wake_fd);
		if (read_rings(reader))
			wakeup_signal(reader->sink->ready_fd);
	}
	return NULL;
}

struct error *ring_reader_resume(struct ring_reader *reader)
{
	reader->stopping = false;
	struct error *failure = reader->captures
					? capture_threads_start(reader->source, reader->sink, reader->wake_fd,
								&reader->capture_threads)
					: NULL;
	struct error *err = thread_start("rings", run, reader, &reader->thread);
	reader->running = !err;
	return error_first(err, failure);
}

struct error *ring_reader_capture(struct ring_reader *reader)
{
	if (reader->captures)
		return NULL;
	ring_reader_stop(reader);
	reader->captures = true;
	return ring_reader_resume(reader);
}

struct error *ring_reader_start(struct ring_set *source, struct event_sink *sink,
				struct ring_reader **reader_out)
{
	int wake_fd = wakeup_create();
	if (wake_fd < 0)
		return error_from_errno(errno, "cannot start to read the samples");
	struct ring_reader *reader = NEW(struct ring_reader);
	reader->source = source;
	pthread_mutex_init(&reader->lock, NULL);
	reader->wake_fd = wake_fd;
	reader->sink = sink;
	reader->compact = compact_samples_create(source, sink);
	reader->batches = queue_create(MAX_BACKLOG_SIZE);
	reader->lost_samples.kind = EVENT_LOST_SAMPLES;
	reader->lost_changes.kind = EVENT_LOST_CHANGES;
	reader->lost_switches.kind = EVENT_LOST_SWITCHES;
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

static struct event_batch *take_batch(struct ring_reader *reader, uint64_t now_ns)
{
	struct event_batch *batch = queue_pop(reader->batches, false);
	if (!batch && now_ns < ring_reader_due_ns(reader))
		return NULL;
	if (!batch && read_rings(reader))
		batch = queue_pop(reader->batches, false);
	reader->interval_ms = batch ? BUSY_INTERVAL_MS : MIN(reader->interval_ms + 1, IDLE_INTERVAL_MS);
	reader->due_ns = now_ns + reader->interval_ms * NS_PER_MS;
	return batch;
}

struct event_batch *ring_reader_next(struct ring_reader *reader)
{
	uint64_t now_ns = clock_now_ns();
	struct event_batch *batch = take_batch(reader, now_ns);
	thinning_pace(&reader->thinning, now_ns, batch);
	return batch;
}

uint64_t ring_reader_given_until_ns(struct ring_reader *reader)
{
	LOCK(&reader->lock);
	return queue_bytes(reader->batches) ? 0 : reader->read_until_ns;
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
	if (reader->stopping)
		return;
	reader->stopping = true;
	wakeup_signal(reader->wake_fd);
	if (reader->running)
		pthread_join(reader->thread, NULL);
	reader->running = false;
	if (reader->capture_threads)
		capture_threads_stop(reader->capture_threads);
	read_rings(reader);
	if (reader->capture_threads)
		capture_threads_destroy(TAKE(reader->capture_threads));
}

bool ring_reader_has_untold_losses(struct ring_reader *reader)
{
	return atomic_exchange(&reader->has_untold_losses, false);
}

void ring_reader_settle_losses(struct ring_reader *reader, uint64_t lost_in_all)
{
	LOCK(&reader->lock);
	lost_in_all += compact_samples_lost(reader->compact);
	if (lost_in_all <= reader->lost_told)
		return;
	struct event_batch *batch = NEW(struct event_batch);
	event_batch_add(batch, &(struct event){ EVENT_LOST_SAMPLES, clock_now_ns(),
						.lost = lost_in_all - reader->lost_told });
	reader->lost_told = lost_in_all;
	queue_push(reader->batches, batch, batch->bytes);
}

void ring_reader_destroy(struct ring_reader *reader)
{
	ring_reader_stop(reader);
	for (struct event_batch *batch; (batch = ring_reader_next(reader));)
		event_batch_destroy(batch);
	queue_destroy(reader->batches);
	pthread_mutex_destroy(&reader->lock);
	fd_close(&reader->wake_fd);
	buffer_deinit(&reader->scratch);
	repeats_deinit(&reader->repeats);
	compact_samples_destroy(reader->compact);
	thinning_deinit(&reader->thinning);
	free(reader);
}
