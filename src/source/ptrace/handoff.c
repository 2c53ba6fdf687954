#include "source/ptrace/handoff.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/queue.h"
#include "base/thread.h"
#include "source/event_batch.h"

#define PATIENCE_NS (10 * NS_PER_MS)

enum { MAX_QUEUED_BYTES = 32 << 20 };

struct handoff {
	int ready_fd;
	struct event_batch *unsent;
	struct queue *batches, *notes;
	atomic_size_t unhandled_batches;

	pthread_mutex_t lock;
	pthread_cond_t captured;
	const struct event *offer; // Until it has been captured, or is taken back.
	bool accepted;
};

struct handoff *handoff_create(int ready_fd)
{
	struct handoff *handoff = NEW(struct handoff);
	handoff->ready_fd = ready_fd;
	handoff->unsent = NEW(struct event_batch);
	handoff->batches = queue_create(MAX_QUEUED_BYTES);
	handoff->notes = queue_create(MAX_QUEUED_BYTES);
	pthread_mutex_init(&handoff->lock, NULL);
	pthread_cond_init(&handoff->captured, NULL);
	return handoff;
}

void handoff_destroy(struct handoff *handoff)
{
	for (struct event_batch *batch = handoff->unsent; batch; batch = queue_pop(handoff->batches, false))
		event_batch_destroy(batch);
	for (char *text; (text = queue_pop(handoff->notes, false));)
		free(text);
	queue_destroy(handoff->batches);
	queue_destroy(handoff->notes);
	pthread_mutex_destroy(&handoff->lock);
	pthread_cond_destroy(&handoff->captured);
	free(handoff);
}

void handoff_add(struct handoff *handoff, const struct event *event)
{
	event_batch_add(handoff->unsent, event);
}

static void send_batch(struct handoff *handoff)
{
	handoff->unhandled_batches++;
	queue_push(handoff->batches, handoff->unsent, handoff->unsent->bytes);
	handoff->unsent = NEW(struct event_batch);
	wakeup_signal(handoff->ready_fd);
}

void handoff_flush(struct handoff *handoff)
{
	if (handoff->unsent->events.count)
		send_batch(handoff);
}

void handoff_note(struct handoff *handoff, const char *text)
{
	queue_push(handoff->notes, xstrdup(text), strlen(text));
}

bool handoff_is_idle(struct handoff *handoff)
{
	return !handoff->unhandled_batches;
}

bool handoff_is_full(struct handoff *handoff)
{
	return queue_is_full(handoff->batches);
}

bool handoff_offer(struct handoff *handoff, const struct event *event)
{
	handoff_flush(handoff);
	struct timespec deadline = ns_timespec(clock_now_ns() + PATIENCE_NS);
	pthread_mutex_lock(&handoff->lock);
	handoff->offer = event;
	handoff->accepted = false;
	pthread_mutex_unlock(&handoff->lock);
	wakeup_signal(handoff->ready_fd);

	pthread_mutex_lock(&handoff->lock);
	for (int late = 0; handoff->offer && !late;)
		late = pthread_cond_clockwait(&handoff->captured, &handoff->lock, CLOCK_MONOTONIC, &deadline);
	while (handoff->offer && handoff->accepted)
		pthread_cond_wait(&handoff->captured, &handoff->lock);
	handoff->offer = NULL;
	bool accepted = handoff->accepted;
	pthread_mutex_unlock(&handoff->lock);

	// Until this empty batch is handled the sink is not idle, and no thread is held for it in vain.
	if (!accepted)
		send_batch(handoff);
	return accepted;
}

bool handoff_has_offer(struct handoff *handoff)
{
	pthread_mutex_lock(&handoff->lock);
	bool offered = handoff->offer;
	pthread_mutex_unlock(&handoff->lock);
	return offered;
}

static bool deliver_offer(struct handoff *handoff, struct event_sink *sink)
{
	pthread_mutex_lock(&handoff->lock);
	const struct event *event = handoff_is_idle(handoff) ? handoff->offer : NULL;
	handoff->accepted |= event != NULL;
	pthread_mutex_unlock(&handoff->lock);
	if (!event)
		return false;

	SCOPED(event_batch) captured = NEW(struct event_batch);
	sink->begin_batch(sink);
	sink->capture(sink, event, captured);
	pthread_mutex_lock(&handoff->lock);
	handoff->offer = NULL;
	pthread_mutex_unlock(&handoff->lock);
	pthread_cond_signal(&handoff->captured);

	vec_for_each(kept, &captured->events)
		sink->handle(sink, &kept->event);
	return true;
}

bool handoff_deliver(struct handoff *handoff, struct event_sink *sink)
{
	for (char *text; (text = queue_pop(handoff->notes, false)); free(text))
		sink->note(sink, NOTE_INFO, text);

	SCOPED(event_batch) batch = queue_pop(handoff->batches, false);
	if (!batch)
		return deliver_offer(handoff, sink);
	sink->begin_batch(sink);
	vec_for_each(kept, &batch->events)
		sink->handle(sink, &kept->event);
	handoff->unhandled_batches--;
	return true;
}
