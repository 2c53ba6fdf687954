#include "base/queue.h"

#include <pthread.h>

#include "base/alloc.h"

struct link {
	struct link *next;
	void *item;
	size_t bytes;
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct link *first, **end;
	size_t bytes, max_bytes;
	bool closed;
};

struct queue *queue_create(size_t max_bytes)
{
	struct queue *queue = NEW(struct queue);
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	queue->end = &queue->first;
	queue->max_bytes = max_bytes;
	return queue;
}

void queue_destroy(struct queue *queue)
{
	pthread_mutex_destroy(&queue->lock);
	pthread_cond_destroy(&queue->changed);
	free(queue);
}

void queue_push(struct queue *queue, void *item, size_t bytes)
{
	struct link *link = NEW(struct link);
	*link = (struct link){ NULL, item, bytes };

	pthread_mutex_lock(&queue->lock);
	*queue->end = link;
	queue->end = &link->next;
	queue->bytes += bytes;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
}

size_t queue_bytes(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	size_t bytes = queue->bytes;
	pthread_mutex_unlock(&queue->lock);
	return bytes;
}

bool queue_is_full(struct queue *queue)
{
	return queue_bytes(queue) >= queue->max_bytes;
}

void *queue_pop(struct queue *queue, bool wait)
{
	pthread_mutex_lock(&queue->lock);
	while (wait && !queue->first && !queue->closed)
		pthread_cond_wait(&queue->changed, &queue->lock);
	AUTO_FREE struct link *link = queue->first;
	if (link) {
		queue->first = link->next;
		if (!queue->first)
			queue->end = &queue->first;
		queue->bytes -= link->bytes;
	}
	pthread_mutex_unlock(&queue->lock);
	return link ? link->item : NULL;
}

bool queue_has(struct queue *queue, bool (*matches)(const void *item, const void *context),
	       const void *context)
{
	pthread_mutex_lock(&queue->lock);
	const struct link *link = queue->first;
	while (link && !matches(link->item, context))
		link = link->next;
	pthread_mutex_unlock(&queue->lock);
	return link;
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
}
