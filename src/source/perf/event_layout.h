/* Chooses how the events of an attach are opened, by the descriptors that they would take. */
#pragma once

#include "source/perf/ring_set.h"

enum event_layout {
	// A set for each thread and CPU, with ever fewer events in it.
	LAYOUT_FULL,
	LAYOUT_ALWAYS_WAKING, // It has no quiet events: see target_events.h.
	LAYOUT_FEWEST, // And an event for samples tells the changes too, through its ring.

	LAYOUT_PER_CPU, // One full set for each CPU, on a cgroup that holds the targets. That takes
			// privilege.
};

/** How many events of a template a set has: none, one, or a waking and a quiet one. */
unsigned event_layout_count(enum event_layout layout, const struct ring_set *set,
			    const struct event_template *template);

static inline bool event_layout_always_wakes(enum event_layout layout)
{
	return layout == LAYOUT_ALWAYS_WAKING || layout == LAYOUT_FEWEST;
}

/** The limit on open files that is enough for it. */
size_t event_layout_limit(enum event_layout layout, const struct ring_set *set, size_t threads);

/** Whether events may be opened for a CPU, whatever runs there. */
bool event_layout_may_use_cpus(const struct ring_set *set);

/** @p set has its rings and templates. The error gives the limit that would do. */
struct error *event_layout_choose(const struct ring_set *set, size_t threads, enum event_layout *layout_out);
