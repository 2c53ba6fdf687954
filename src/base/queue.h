/* Hands items from one thread to another, and knows how many bytes are waiting. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct queue;

struct queue *queue_create(size_t max_bytes);

/** The queue must be empty. */
void queue_destroy(struct queue *queue);

/** Never blocks: the producer asks queue_is_full first. */
void queue_push(struct queue *queue, void *item, size_t bytes);
bool queue_is_full(struct queue *queue);
size_t queue_bytes(struct queue *queue);

/** @return The oldest item. Or NULL: with @p wait, only once the queue is closed. */
void *queue_pop(struct queue *queue, bool wait);

/** Whether @p matches holds for an item that is waiting. */
bool queue_has(struct queue *queue, bool (*matches)(const void *item, const void *context),
	       const void *context);

/** Says that nothing more will come. */
void queue_close(struct queue *queue);
