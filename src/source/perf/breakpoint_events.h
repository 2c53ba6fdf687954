/* Breakpoints as perf events: one for each thread and CPU, which write into the rings of samples. */
#pragma once

#include "source/breakpoints.h"
#include "source/perf/ring_set.h"

struct breakpoint_events {
	struct ring_set *set;
	struct map by_number;
	bool are_enabled;
	uint64_t lost; // By those that have been cleared.
};

/** Those threads that can have it do, even if that gives an error. */
struct error *breakpoint_events_set(struct breakpoint_events *events,
				    const struct breakpoint_request *request);
void breakpoint_events_clear(struct breakpoint_events *events, uint32_t number);

/** Also for those that are set later. */
void breakpoint_events_enable(struct breakpoint_events *events, bool on);

/** Hits whose samples the kernel has lost, and that no others stand for. */
uint64_t breakpoint_events_lost(struct breakpoint_events *events);
void breakpoint_events_deinit(struct breakpoint_events *events);
