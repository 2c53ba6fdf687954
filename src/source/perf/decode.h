/* The kernel's perf records as events, whether they come from a ring or from a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "source/event.h"

enum { FORMAT_LOST = 1 << 4 }; // PERF_FORMAT_LOST, which headers before Linux 6.0 lack.

enum { PERF_MIN_CLOCK_PERIOD_NS = 10000 }; // The kernel takes a shorter one, and silently uses this.

/* Of Linux 6.19, which can walk a user stack later, as the thread leaves the kernel. */
enum { RECORD_CALLCHAIN_DEFERRED = 22 };
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* What a record says about where it came from. Each is 0 if the event did not ask for it. */
struct perf_origin {
	uint64_t id;
	uint32_t cpu;
	pid_t tid; // The thread that was running, which for a fork is the parent.
	const uint64_t *chain; // Where a sample has its call chain: the count, and then the entries.
	uint64_t cookie; // If the user's part of that chain comes later: what pairs the two.
	struct cursor raw; // Of a tracepoint.
};

/**
 * @param record Whole, aligned to 8, and in this CPU's byte order. The event points into it.
 * @return False for a damaged record, and for one that stands for no event. A sample's stream is left 0.
 */
bool perf_decode(const struct perf_event_attr *attr, const struct perf_event_header *record,
		 struct event *event_out, struct perf_origin *origin_out);

/** For the event through which the BPF program writes compact samples in place of those of @p samples. */
struct perf_event_attr perf_compact_attr(const struct perf_event_attr *samples);

/** perf_decode for those. */
bool perf_decode_compact(const struct perf_event_attr *samples, const struct perf_event_header *record,
			 struct event *event_out, struct perf_origin *origin_out);

struct deferred_chain {
	pid_t tid;
	uint64_t cookie;
	const uint64_t *entries; // Innermost first.
	size_t depth;
};

/** @return False unless @p record is a sound RECORD_CALLCHAIN_DEFERRED. The chain points into it. */
bool perf_decode_deferred_chain(const struct perf_event_attr *attr, const struct perf_event_header *record,
				struct deferred_chain *chain_out);

/* A thread got a CPU, or lost it. */
struct perf_switch {
	pid_t tid;
	uint64_t time_ns;
	bool is_out, was_preempted;
	pid_t pid;
	uint64_t id; // Of the event.
};

/** @return False unless @p record is one of those. */
bool perf_decode_switch(const struct perf_event_attr *attr, const struct perf_event_header *record,
			struct perf_switch *switch_out);

/** The time of any of the kernel's records, or 0 if it has none. */
uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_event_header *record);
