#include "source/ptrace/handoff.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/queue.h"
#include "base/thread.h"
#include "source/event_batch.h"

#define PATIENCE_NS (10 * NS_PER_MS)

enum { MAX_QUEUED_BYTES = 32 << 20 };

struct courier {
	int ready_fd;
	struct batch *unsent;
	struct queue *batches, *notes;
	atomic_size_t unhandled_batches;

	pthread_mutex_t lock;
	pthread_cond_t handled;
	const struct event *offer; // Until it has been handled, or is taken back.
	bool accepted;
};

struct courier *courier_create(int ready_fd)
{
	struct courier *courier = NEW(struct courier);
	courier->ready_fd = ready_fd;
	courier->unsent = NEW(struct batch);
	courier->batches = queue_create(MAX_QUEUED_BYTES);
	courier->notes = queue_create(MAX_QUEUED_BYTES);
	pthread_mutex_init(&courier->lock, NULL);
	pthread_cond_init(&courier->handled, NULL);
	return courier;
}

void courier_destroy(struct courier *courier)
{
	for (struct batch *batch = courier->unsent; batch; batch = queue_pop(courier->batches, false))
		batch_destroy(batch);
	for (char *text; (text = queue_pop(courier->notes, false));)
		free(text);
	queue_destroy(courier->batches);
	queue_destroy(courier->notes);
	pthread_mutex_destroy(&courier->lock);
	pthread_cond_destroy(&courier->handled);
	free(courier);
}

void courier_add(struct courier *courier, const struct event *event)
{
	batch_add(courier->unsent, event);
}

void courier_flush(struct courier *courier)
{
	if (!courier->unsent->events.count)
		return;
	courier->unhandled_batches++;
	queue_push(courier->batches, courier->unsent, courier->unsent->bytes);
	courier->unsent = NEW(struct batch);
	wakeup_signal(courier->ready_fd);
}

void courier_note(struct courier *courier, const char *text)
{
	queue_push(courier->notes, xstrdup(text), strlen(text));
}

bool courier_is_idle(struct courier *courier)
{
	return !courier->unhandled_batches;
}

bool courier_is_full(struct courier *courier)
{
	return queue_is_full(courier->batches);
}

bool courier_hand_over(struct courier *courier, const struct event *event)
{
	courier_flush(courier);
	struct timespec deadline = ns_timespec(clock_now_ns() + PATIENCE_NS);
	pthread_mutex_lock(&courier->lock);
	courier->offer = event;
	courier->accepted = false;
	pthread_mutex_unlock(&courier->lock);
	wakeup_signal(courier->ready_fd);

	pthread_mutex_lock(&courier->lock);
	for (int late = 0; courier->offer && !late;)
		late = pthread_cond_clockwait(&courier->handled, &courier->lock, CLOCK_MONOTONIC, &deadline);
	while (courier->offer && courier->accepted)
		pthread_cond_wait(&courier->handled, &courier->lock);
	courier->offer = NULL;
	bool accepted = courier->accepted;
	pthread_mutex_unlock(&courier->lock);
	return accepted;
}

static bool deliver_offer(struct courier *courier, struct event_sink *sink)
{
	pthread_mutex_lock(&courier->lock);
	const struct event *event = courier_is_idle(courier) ? courier->offer : NULL;
	courier->accepted |= event != NULL;
	pthread_mutex_unlock(&courier->lock);
	if (!event)
		return false;

	sink->begin_batch(sink);
	sink->handle(sink, event);
	pthread_mutex_lock(&courier->lock);
	courier->offer = NULL;
	pthread_mutex_unlock(&courier->lock);
	pthread_cond_signal(&courier->handled);
	return true;
}

bool courier_deliver(struct courier *courier, struct event_sink *sink)
{
	for (char *text; (text = queue_pop(courier->notes, false)); free(text))
		sink->note(sink, text);

	SCOPED(batch) batch = queue_pop(courier->batches, false);
	if (!batch)
		return deliver_offer(courier, sink);
	sink->begin_batch(sink);
	vec_for_each(kept, &batch->events)
		sink->handle(sink, &kept->event);
	courier->unhandled_batches--;
	return true;
}
