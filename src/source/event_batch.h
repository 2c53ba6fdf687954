/* Events that own what they point to, so that they can wait in a queue. */
#pragma once

#include "base/vec.h"
#include "source/event.h"

struct kept_event {
	struct event event;
	size_t arrival;
};

struct event_batch {
	VEC(struct kept_event) events;
	size_t bytes;

	// All that they point to, but captures.
	VEC(uint8_t *) chunks;
	uint8_t *next;
	size_t room;
};

void event_batch_add(struct event_batch *batch, const struct event *event);

/** By time; events with the same time stay in their order. */
void event_batch_sort(struct event_batch *batch);
bool event_batch_has_exec(const struct event_batch *batch, pid_t pid, uint64_t from_ns);

/** Starts to load the stack of the sample after @p kept, so that it is in the CPU's cache by its turn. */
void event_batch_prefetch_after(const struct event_batch *batch, const struct kept_event *kept);
void event_batch_destroy(struct event_batch *batch);
DEFINE_SCOPED(event_batch);
