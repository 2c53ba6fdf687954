/*
 * The processes of a cgroup that the sink knows. The kernel says nothing when one moves in or out, so a
 * process is introduced with its first event, and dismissed when a roll call has missed it. One that stays
 * idle costs nothing.
 */
#pragma once

#include "base/map.h"
#include "source/perf/ring_reader.h"
#include "source/sampler.h"

struct roster {
	struct event_sink *sink;
	int cgroup_fd; // Borrowed.
	struct map members; // By pid; the value says that the last roll call missed it.
	uint64_t call_at_ns;
};

/** Gives the sink the events of @p batch, which is the latest from @p drain. */
void roster_deliver(struct roster *roster, struct drain *drain, struct batch *batch);

/** Takes a roll call if it is time. Call it only when no events are waiting. */
void roster_tend(struct roster *roster);
void roster_deinit(struct roster *roster);
