/* A thread's wait for a lock, as it is read from the target while the thread waits. */
#pragma once

#include "os/task.h"
#include "source/event.h"

/* It owns the strings. */
struct lock_wait {
	// NULL for what may be a lock of the C library. Then the stack decides.
	char *name;

	// Each as far as it is known.
	char *holder;
	pid_t holder_tid; // In its own pid namespace.
	uint64_t holder_id; // In place of that, if it is a virtual thread.

	uint64_t remote_addr; // Tells a language's locks apart, until the collector moves one. May be 0.

	// For a lock of the C library.
	uint64_t futex_addr;
	bool looks_like_mutex; // The futex begins a pthread_mutex_t of glibc's, if that thread exists.
	uint64_t runtime_image; // The serial of the file of a runtime whose own native locks do not count, or
				// 0.
};

extern const struct attachment_type lock_wait_type;

/** NULL unless the sample is of a lock stream. */
static inline const struct lock_wait *sample_lock_wait(const struct sample_event *sample)
{
	return sample_attachment(sample, &lock_wait_type).items;
}

void lock_wait_deinit(struct lock_wait *wait);

struct lock_query {
	pid_t pid, tid;
	struct futex_call futex; // All zeroes if the thread is not blocked.
	bool is_thorough; // For a thread dump: the search for the holder may take long.

	struct lock_wait wait;

	// Those of the language's innermost frame, if the runtime keeps them. The pc is a return address.
	struct regs regs;
	bool has_virtual_threads; // The process has, and they may wait while they are on no thread.
};

struct known_process {
	pid_t pid;
	uint64_t version; // When this changes, it may be another process, or have other verdicts.
};

struct known_processes {
	struct known_process *items;
	size_t count, capacity;
};
