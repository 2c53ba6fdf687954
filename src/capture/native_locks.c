#include "capture/native_locks.h"

#include <linux/futex.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

/* What glibc expects to find in a futex while it waits. Its semaphores expect 0, as most condvars do. */
enum {
	MUTEX_CONTENDED = 2, // Also that of an rwlock that readers hold.
	RWLOCK_WRITTEN = 3,
	RWLOCK_FLAGS = 7,
	RWLOCK_READERS_YIELD = 6, // The flags with which readers let a waiting writer go first.
};

/* The start of glibc's pthread_mutex_t, and of its pthread_rwlock_t since 2.25. */
struct glibc_mutex {
	uint32_t futex, recursions;
	pid_t owner;
	uint32_t users, kind;
};

struct glibc_rwlock {
	uint32_t readers, writers, phase_futex, writers_futex, padding[2];
	pid_t writer;
};

enum { MUTEX_KIND_BITS = 0x3f3, MAX_MUTEX_USERS = 1 << 20 };

static void read_mutex(struct memory *memory, uint64_t futex_addr, struct lock_wait *wait)
{
	struct glibc_mutex mutex;
	if (futex_addr % sizeof(uint64_t) || !memory_read(memory, futex_addr, &mutex, sizeof(mutex)))
		return;
	wait->looks_like_mutex = mutex.owner > 0 && mutex.users && mutex.users < MAX_MUTEX_USERS &&
				 !(mutex.kind & ~MUTEX_KIND_BITS);
	wait->holder_tid = wait->looks_like_mutex ? mutex.owner : 0;
}

/* Either of its two futexes may be the one, and they share a word. */
static void read_rwlock(struct memory *memory, uint64_t futex_addr, struct lock_wait *wait)
{
	uint64_t start =
		futex_addr - futex_addr % sizeof(uint64_t) - offsetof(struct glibc_rwlock, phase_futex);
	wait->holder_tid = (pid_t)memory_u32(memory, start + offsetof(struct glibc_rwlock, writer));
}

bool native_lock_find(struct memory *memory, struct lock_query *query)
{
	const struct futex_call *futex = &query->futex;
	int command = futex->op & FUTEX_CMD_MASK;
	bool inherits_priority = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
	if (!futex->remote_addr ||
	    !(inherits_priority || command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET))
		return false;

	query->wait.futex_addr = futex->remote_addr;

	// Robust mutexes set the bit for waiters, and so do all locks of musl.
	if (inherits_priority || futex->value == MUTEX_CONTENDED || futex->value & FUTEX_WAITERS)
		read_mutex(memory, futex->remote_addr, &query->wait);
	else if (futex->value == RWLOCK_WRITTEN)
		read_rwlock(memory, futex->remote_addr, &query->wait);
	else
		return (futex->value & RWLOCK_FLAGS) == RWLOCK_READERS_YIELD;
	return true;
}
