/*
 * Follows processes through their events and unwinds their samples. The events may be live or come from
 * a file; either way they must come in time order, and from one thread.
 */
#pragma once

#include "convert/record_batch.h"
#include "source/sampler.h"

struct tracker_options {
	struct runtime_options runtimes;
	bool live; // The processes are running now, so /proc and their memory can be read.
	bool all_claims; // Give out every claim, and not only those that samples need.
	struct past_run *past; // For events from a file; borrowed.
};

struct tracker;

struct tracker *tracker_create(const struct tracker_options *options);
void tracker_destroy(struct tracker *tracker);
DEFINE_SCOPED(tracker);

/** Where events go in. */
struct event_sink *tracker_sink(struct tracker *tracker);

/** The address space that a pid has now, or NULL. */
struct space *tracker_space(const struct tracker *tracker, pid_t pid);
void tracker_note(struct tracker *tracker, enum note_level level, const char *text);

/** Whether the events of late would have been handled just as well after a delay. */
bool tracker_is_calm(const struct tracker *tracker);

/** Call now and then between batches: reads the files of idle processes, and lets go of those that have
 * ended. */
void tracker_tend(struct tracker *tracker);

/** Reads every runtime's files a last time, and detaches. */
void tracker_finish(struct tracker *tracker);

/** What was found since the last call, for the caller to destroy. */
struct findings *tracker_take_findings(struct tracker *tracker);
size_t tracker_findings_size(const struct tracker *tracker);

/** The findings from now on are for a new recording, which must stand on its own. Take the old ones first. */
void tracker_begin_period(struct tracker *tracker);

struct tracker_totals {
	uint64_t samples, lost;
};

struct tracker_totals tracker_totals(const struct tracker *tracker);
