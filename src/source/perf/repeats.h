/*
 * A thread may have inherited an event and been given one of its own too. Of the events that it has for one
 * ring and use, only the first that was heard from counts.
 */
#pragma once

#include "source/perf/ring_set.h"

/* All zeroes is an empty one. */
struct repeats {
	struct map by_tid; // To a map from rings and uses to ids.
};

/** Call for each record, in each ring's order. */
bool repeats_has(struct repeats *repeats, struct ring_set *set, uint32_t ring, const struct event *event,
		 const struct perf_origin *origin, struct event_use use);
void repeats_deinit(struct repeats *repeats);
