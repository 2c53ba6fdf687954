/*
 * The perf events that follow the targets: a set for each thread and CPU, which new threads and children
 * inherit. A cgroup takes one set for each CPU, and so may the targets: see event_layout.h.
 *
 * A capture needs each sample to wake a reader. That costs the target an interrupt, and cannot be changed
 * once an event is open. So a set has two events for each kind of sample, of which one is enabled at a time.
 */
#pragma once

#include "base/map.h"
#include "os/proc.h"
#include "source/perf/event_layout.h"

/* The key of the waits in the back-off. Breakpoints have the others. */
enum { WAITS_KEY = 0 };

struct target_event {
	int fd;
	uint32_t ring;
	enum event_role role;
	bool wakes;
	bool enabled; // Or the exec will enable it.
};

struct target_events {
	struct ring_set *set;
	struct map threads; // Those that have events of their own.
	pid_t first_young_pid; // The first that was given out after those began to be opened.
	enum event_layout layout;
	struct paced_event waits;

	pthread_mutex_t lock; // For the rest, which the back-off uses too.
	VEC(struct target_event) list;
	bool is_waking, waits_are_off;
};

void target_events_init(struct target_events *events, struct ring_set *set);

/* Indexes of rings. */
struct ring_range {
	size_t first, end;
};

/*
 * These give 0 or a negative errno. Samples flow after target_events_enable. Changes flow at once, unless
 * they come with the samples.
 */

/** Its exec enables them. */
int target_events_add_child(struct target_events *events, pid_t pid, struct ring_range rings);

/**
 * Follows the running processes in @p family, and adds to it the children that they have had since @p
 * first_pid was given out. Only the first process must permit it.
 */
int target_events_add_family(struct target_events *events, struct pid_list *family, pid_t first_pid,
			     struct ring_range rings);

/** In place of any that those rings had. -1 is the whole host. A CPU that is offline is left out. */
int target_events_add_cgroup(struct target_events *events, int cgroup_fd, struct ring_range rings);

/** Enables one of each two events for samples, and disables the other. */
void target_events_enable(struct target_events *events, bool waking);

/** Ends all but the changes. */
void target_events_disable(struct target_events *events);

/** How many samples the kernel has lost, if it counts them. Those of waits cost no time, and are left out. */
uint64_t target_events_lost(const struct target_events *events);
void target_events_deinit(struct target_events *events);
