/*
 * Reads single threads of a process as they are now, for a thread dump. As in the stop sampler, a thread that
 * waits is read where it lies, one that runs is stopped for a moment, and an interpreter loses its CPU
 * instead.
 */
#pragma once

#include "source/lock_wait.h"
#include "source/sampler.h"

struct thread_reading {
	struct event event; // It has no registers or capture if the thread never stood still.
	char state; // As in proc(5).
	enum lock_verdict verdict;
	struct lock_wait lock;
	char *kernel_stack; // As /proc gives it, or NULL.
};

void thread_reading_deinit(struct thread_reading *reading);

struct thread_reader;

/** The sink must have been told of the process. */
struct thread_reader *thread_reader_create(struct event_sink *sink, pid_t pid);
void thread_reader_destroy(struct thread_reader *reader);
DEFINE_SCOPED(thread_reader);

enum thread_read_flag {
	READ_STOPS_INTERPRETER = 1, // That gives its native frames too.
	READ_KERNEL_STACK = 2,
};

/** Replaces @p reading, whose stack copy is valid until the next call. @return False if the thread has ended.
 */
bool thread_reader_read(struct thread_reader *reader, pid_t tid, unsigned flags,
			struct thread_reading *reading);

/** Only the lock. Whatever it gives, the caller frees @p wait_out. */
enum lock_verdict thread_reader_find_lock(struct thread_reader *reader, pid_t tid,
					  struct lock_wait *wait_out);

/** A number that stays the same for as long as the thread does not run, or 0 if it may be running. */
uint64_t thread_reader_idle_mark(struct thread_reader *reader, pid_t tid);
