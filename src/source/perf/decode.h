/* The kernel's perf records as events, whether they come from a ring or from a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "source/event.h"

enum { FORMAT_LOST = 1 << 4 }; // PERF_FORMAT_LOST, which headers before Linux 6.0 lack.

enum { PERF_MIN_CLOCK_PERIOD_NS = 10000 }; // The kernel takes a shorter one, and silently uses this.

/* What a record says about where it came from. Each is 0 if the event did not ask for it. */
struct perf_origin {
	uint64_t id;
	uint32_t cpu;
	pid_t tid; // The thread that was running, which for a fork is the parent.
	const uint64_t *chain; // Where a sample has its call chain: the count, and then the entries.
};

/**
 * @param record Whole, aligned to 8, and in this CPU's byte order. The event points into it.
 * @return False for a damaged record, and for one that stands for no event. A sample's stream is left 0.
 */
bool perf_decode(const struct perf_event_attr *attr, const struct perf_event_header *record,
		 struct event *event_out, struct perf_origin *origin_out);

/** The time of any of the kernel's records, or 0 if it has none. */
uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_event_header *record);
