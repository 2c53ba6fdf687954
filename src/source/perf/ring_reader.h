/*
 * Empties the rings. The consumer does that itself every few milliseconds, since waking a second thread
 * would cost as much as unwinding. While it is busy, a thread steps in whenever a ring is half full.
 */
#pragma once

#include "source/perf/ring_set.h"
#include "source/sampler.h"

struct ring_reader;

/** @p source may change only while the ring reader is stopped. */
struct error *ring_reader_start(struct ring_set *source, struct event_sink *sink,
				struct ring_reader **reader_out);

/** From now on, samples that wake a reader get their captures. If that fails, it reads on without. */
struct error *ring_reader_capture(struct ring_reader *reader);

/** Call ring_reader_next by then, or once the eventfd has been signalled. */
uint64_t ring_reader_due_ns(const struct ring_reader *reader);

/** The next batch, for the caller to destroy, or NULL. Its events come after all earlier ones. */
struct event_batch *ring_reader_next(struct ring_reader *reader);

/** The time up to which all events have been taken, or 0 while some are queued. */
uint64_t ring_reader_given_until_ns(struct ring_reader *reader);

/** Has the next call of ring_reader_next look at the rings, though that is not due. */
void ring_reader_hurry(struct ring_reader *reader);

/** Whether an exec of @p pid is among the events that have happened by now and have not been taken. */
bool ring_reader_has_exec(struct ring_reader *reader, pid_t pid);

/** Empties the rings once more, and ends the thread. */
void ring_reader_stop(struct ring_reader *reader);

struct error *ring_reader_resume(struct ring_reader *reader);

/** Whether the kernel has lost samples since the last call that only its counts can tell of. */
bool ring_reader_has_untold_losses(struct ring_reader *reader);

/** Queues the part of the kernel's count of lost samples that has not been told of. */
void ring_reader_settle_losses(struct ring_reader *reader, uint64_t lost_in_all);
void ring_reader_destroy(struct ring_reader *reader);
