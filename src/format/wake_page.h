/*
 * The page through which a profiler wakes a dormant libjitsight, as docs/jitdump-extensions.md specifies.
 * The library includes this too.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define WAKE_PAGE_NAME "jitsight-wake"

enum { WAKE_PAGE_MAGIC = 0x3157534a }; // "JSW1"

struct wake_page {
	uint32_t magic;
	uint32_t pid;
	_Atomic uint32_t asked; // A profiler adds one after it has taken or dropped its lock.
	_Atomic uint32_t answered; // The last value of asked that the library has acted on.
	int32_t error; // Why it is not logging though it should be: an errno, or 0.
	char dump_path[PATH_MAX];
};

static inline void wake_page_notify(_Atomic uint32_t *counter)
{
	syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/** Waits while @p counter is @p seen, but may return early. A NULL @p timeout sets no limit. */
static inline void wake_page_wait(_Atomic uint32_t *counter, uint32_t seen, const struct timespec *timeout)
{
	syscall(SYS_futex, counter, FUTEX_WAIT, seen, timeout, NULL, 0);
}
