/*
 * Empties the rings. The consumer does that itself every few milliseconds, since waking a second thread
 * would cost as much as unwinding. While it is busy, a thread steps in whenever a ring is half full.
 */
#pragma once

#include "base/error.h"
#include "source/bpf/witness.h"
#include "source/event_batch.h"
#include "source/perf/ring.h"

/* Each CPU has two rings, so that a flood of samples cannot push out the changes that give them meaning. */
enum ring_role { RING_SAMPLES, RING_CHANGES, RING_ROLES };

struct drain_source {
	VEC(struct perf_ring) rings; // RING_ROLES for each CPU.
	struct perf_event_attr attrs[RING_ROLES];
	struct witnesses *witnesses; // May be NULL.
	bool may_repeat; // Some thread may have inherited an event and been given one of its own too.
};

struct drain;

/** @p source must not change until the drain is stopped. */
struct error *drain_start(struct drain_source *source, struct drain **drain_out);

/** Call drain_next when the first is readable, and at the second. */
int drain_fd(const struct drain *drain);
uint64_t drain_due_ns(const struct drain *drain);

/** The next batch, for the caller to destroy, or NULL. Its events come after all earlier ones. */
struct batch *drain_next(struct drain *drain);

/** Whether an exec of @p pid is among the events that have happened by now and have not been taken. */
bool drain_has_exec(struct drain *drain, pid_t pid);

/** Empties the rings once more, and ends the thread. */
void drain_stop(struct drain *drain);

/** Once it is stopped: queues the part of the kernel's count of lost samples that no record has told of. */
void drain_settle_losses(struct drain *drain, uint64_t lost_in_all);
void drain_destroy(struct drain *drain);
