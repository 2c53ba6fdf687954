/*
 * The processes of a cgroup that the sink knows. The kernel says nothing when one moves in or out, so a
 * process is attached at its first event, and detached when a listing has missed it. One that stays
 * idle costs nothing.
 */
#pragma once

#include "base/map.h"
#include "source/perf/ring_reader.h"
#include "source/sampler.h"

struct cgroup_members {
	struct event_sink *sink;
	int cgroup_fd; // Borrowed.
	bool attaches_idle; // As a listing finds them, since a wait for a lock gives no event.
	struct map by_pid; // The value says that the last listing missed it.
	uint64_t list_at_ns;
};

/** Gives the sink the events of @p batch, which is the latest from @p reader. */
void cgroup_members_deliver(struct cgroup_members *members, struct ring_reader *reader,
			    struct event_batch *batch);

/** Lists the cgroup if it is time. Call it only when no events are waiting. */
void cgroup_members_update(struct cgroup_members *members);
void cgroup_members_deinit(struct cgroup_members *members);
