/* Events that own what they point to, so that they can wait in a queue. */
#pragma once

#include "base/vec.h"
#include "source/event.h"

struct kept_event {
	struct event event;
	size_t arrival;
	void *storage;
};

struct batch {
	VEC(struct kept_event) events;
	size_t bytes;
};

void batch_add(struct batch *batch, const struct event *event);

/** By time; events with the same time stay in their order. */
void batch_sort(struct batch *batch);
bool batch_has_exec(const struct batch *batch, pid_t pid, uint64_t from_ns);
void batch_destroy(struct batch *batch);
DEFINE_SCOPED(batch);
