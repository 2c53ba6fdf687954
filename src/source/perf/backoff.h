/*
 * Keeps an event that fires too often from slowing the target. Each hit costs the same whether it is sampled
 * or not, so the event is switched on for short windows at random times, and their hits stand for the rest.
 *
 * A thread of its own does the switching: the others may be busy for long.
 */
#pragma once

#include "base/error.h"
#include "source/event.h"
#include "source/perf/events.h"

/* Embedded in whatever can be switched. */
struct paced_event {
	/** Called on the thread of the back-off. The CPU time must go on counting while it is off. */
	struct perf_counts (*switch_to)(struct paced_event *event, bool on);
	unsigned burst; // So many hits may come at any rate.
	bool is_breakpoint; // Only then do hits stand for others, and does their cost matter.
	double wake_ups; // Of a reader, for each hit.
};

struct backoff;

struct error *backoff_create(struct backoff **backoff_out);
void backoff_destroy(struct backoff *backoff);

/** The event is on, or soon will be. */
void backoff_add(struct backoff *backoff, uint32_t key, struct paced_event *event);

void backoff_remove(struct backoff *backoff, uint32_t key);

/** No event is switched again. Hits can still be counted. */
void backoff_stop(struct backoff *backoff);

/** Of the samples that an event has @p lost in all, those that no other hits stand for. */
uint64_t backoff_count_losses(struct backoff *backoff, uint32_t key, uint64_t lost);

struct hit_weight {
	double calls;
	bool is_too_dense; // The doubt in what hits cost is too much beside the time between them.
};

/** Call for each hit, soon after it. */
struct hit_weight backoff_count_hit(struct backoff *backoff, uint32_t key, uint64_t time_ns,
				    const struct sample_event *sample);
