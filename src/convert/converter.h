/*
 * Follows processes through their events and unwinds their samples. The events may be live or come from
 * a file; either way they must come in time order, and from one thread.
 */
#pragma once

#include "convert/record_batch.h"
#include "source/sampler.h"

struct converter_options {
	struct runtime_options runtimes;
	bool live; // The processes are running now, so /proc and their memory can be read.
	bool all_claims; // Give out every claim, and not only those that samples need.
	bool cuts_stacks; // Capture nothing of a stack beyond the sampler's copy.
	struct past_run *past; // For events from a file; borrowed.
};

struct converter;

struct converter *converter_create(const struct converter_options *options);
void converter_destroy(struct converter *converter);
DEFINE_SCOPED(converter);

/** Where events go in. */
struct event_sink *converter_sink(struct converter *converter);

/** Adds the streams of the events that take probes, if @p sampler has breakpoints. Borrows both. */
void converter_start_probes(struct converter *converter, const struct sampler *sampler,
			    const struct event_list *events);

/** Once the sampler has given its last event: lets go of it, and tells of probes that found no use. */
void converter_end_probes(struct converter *converter);

/** The address space that a pid has now, or NULL. */
struct process_state *converter_process(const struct converter *converter, pid_t pid);
void converter_note(struct converter *converter, enum note_level level, const char *text);
void converter_count(struct converter *converter, const char *counter, uint64_t amount);

/** How much later than usual the next events may be handled, going by those of late. */
uint64_t converter_delay_ns(const struct converter *converter);

/** Call now and then between batches: reads the files of idle processes, and lets go of those that have
 * ended. */
void converter_poll(struct converter *converter);

/** Reads every runtime's files a last time, and detaches. */
void converter_finish(struct converter *converter);

/** What was found since the last call, for the caller to destroy. */
struct record_batch *converter_take_records(struct converter *converter);
size_t converter_records_size(const struct converter *converter);

/** The records from now on are for a new recording, which must stand on its own. Take the old ones first. */
void converter_begin_period(struct converter *converter);

struct converter_totals {
	uint64_t samples, lost;
};

struct converter_totals converter_totals(const struct converter *converter);
