/* The header of an object that several threads may hold. Such an object does not change once it is shared. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct shared {
	atomic_uint holders;
	uint64_t serial; // Never 0 and never used again, unlike the object's address: a safe key for caches.
};

/** Begins with one holder. */
void shared_init(struct shared *shared);

static inline void shared_hold(struct shared *shared)
{
	atomic_fetch_add_explicit(&shared->holders, 1, memory_order_relaxed);
}

/** @return Whether the caller was the last holder, and must destroy the object. */
static inline bool shared_drop(struct shared *shared)
{
	return atomic_fetch_sub_explicit(&shared->holders, 1, memory_order_acq_rel) == 1;
}
