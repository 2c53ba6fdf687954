/* The rings of all online CPUs, and the events that write into them. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/map.h"
#include "source/bpf/witness.h"
#include "source/perf/backoff.h"
#include "source/perf/decode.h"
#include "source/perf/family.h"
#include "source/perf/ring.h"

/* Each CPU has two rings, so that a flood of samples cannot push out the changes that give them meaning. */
enum ring_role { RING_SAMPLES, RING_CHANGES, RING_ROLES };

enum event_role {
	ROLE_CHANGES,
	ROLE_SAMPLES, // Of CPU time, or of another of the kernel's events.
	ROLE_WAITS, // Samples of context switches. These three are for off-CPU time.
	ROLE_SWITCHES,
	ROLE_WAKEUPS,
	ROLE_BREAKPOINT,
};

/* An event as each thread is to have it for each CPU. */
struct event_template {
	struct perf_event_attr attr;
	enum event_role role;
	const char *name;
	uint32_t stream; // ROLE_SAMPLES, ROLE_WAITS
};

/* What an open event is for. */
struct event_use {
	uint32_t breakpoint; // Its number, or 0.
	uint16_t template;
	bool wakes; // Each of its samples wakes a reader: see target_events.h.
	bool is_compact; // The BPF program writes through it, for the template's events.
};

struct ring_set {
	VEC(struct perf_ring) rings; // RING_ROLES for each CPU.
	uint64_t size; // Of each ring of samples.
	bool has_shrunk; // To fit the limit on locked memory.
	VEC(struct event_template) templates; // The first is for changes.
	uint32_t woken_tid_offset; // In the raw data of a wake-up.
	struct witnesses *witnesses; // May be NULL.
	struct family *family; // NULL unless the events sample other processes too.
	struct backoff *backoff; // NULL unless there are waits or breakpoints.
	bool counts_losses; // Each event does, since Linux 6.0.
	bool may_repeat; // Some thread may have inherited an event and been given one of its own too.

	pthread_mutex_t lock; // Breakpoints come and go while the rings are being read.
	struct map uses; // By id.
	struct map old_threads; // By tid: those that began before any event, and so have inherited none.
};

void ring_set_add_old_thread(struct ring_set *set, pid_t tid);
void ring_set_forget_thread(struct ring_set *set, pid_t tid);

/** Whether a thread may have two events for one use. */
bool ring_set_may_repeat(struct ring_set *set, pid_t tid);

/** The first with that role, or NULL. */
struct event_template *ring_set_template(const struct ring_set *set, enum event_role role);

static inline bool event_role_has_stacks(enum event_role role)
{
	return role == ROLE_SAMPLES || role == ROLE_WAITS || role == ROLE_BREAKPOINT;
}

/**
 * Opens rings for that many bytes of samples a second, or smaller ones if less memory may be locked.
 * @return 0 or a negative errno, which is -ENOMEM if even the smallest are too large.
 */
int ring_set_open(struct ring_set *set, uint64_t bytes_per_s);

/** @return 0 or a negative errno. */
int ring_set_add_cpu(struct ring_set *set, int cpu);

/** The back-off is left to its maker. */
void ring_set_deinit(struct ring_set *set);

/** Has a disabled event write into the ring with that index. @return 0 or a negative errno. */
int ring_set_connect(struct ring_set *set, int fd, size_t ring, struct event_use use, uint64_t *id_out);

/** Its records that are still in the rings stand for nothing now. */
void ring_set_forget(struct ring_set *set, uint64_t id);
bool ring_set_find_use(struct ring_set *set, uint64_t id, struct event_use *use_out);

/** perf_decode for any record of the rings. A sample gets its stream and role. Any thread may call it. */
bool ring_set_decode(struct ring_set *set, const struct perf_event_header *record, struct event *event_out,
		     struct perf_origin *origin_out, struct event_use *use_out);

/** In the kilobytes of ulimit -l: what rings of the usual size take, with their control pages. */
long ring_set_usual_locked_kb(void);
