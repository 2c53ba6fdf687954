/* Decides from its stack whether a wait in a futex is for a lock of the C library, and names that lock. */
#pragma once

#include "base/map.h"
#include "process/process.h"
#include "source/lock_wait.h"
#include "unwind/frame.h"

/* All zeroes is a fresh one. */
struct native_lock_names {
	struct map variables; // By image and ELF address: the symbol's name, which the image owns, or NULL.
};

/**
 * "pthread_mutex_t NAME" for a lock in the static variable NAME, and else its type alone.
 * @param has_holder The thread that @p wait gives as that exists.
 * @return For the caller to free. NULL unless it is certainly a lock.
 */
char *native_lock_name(struct native_lock_names *names, const struct process *process,
		       const struct lock_wait *wait, const struct frames *frames, bool has_holder);
