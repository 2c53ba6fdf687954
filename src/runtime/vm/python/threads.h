/* Finds the PyThreadState of a sampled thread. */
#pragma once

#include "base/cache.h"
#include "runtime/vm/python/layout.h"

/* A thread has a state for each interpreter that it has entered. */
enum { MAX_STATES_OF_THREAD = 8 };

struct thread_states {
	uint64_t items[MAX_STATES_OF_THREAD];
	size_t count;
};

/* All zeroes is an empty one. Tids are those of the process's own pid namespace. */
struct python_threads {
	struct cache states; // By tid: the last that was seen, which may have been freed since.
	struct cache vain_searches; // By tid: what the last search for it went by, if that found nothing.
	uint64_t resume_at; // The state at which the last search ran out of time, or 0.
	unsigned tid_offset; // See pthread_tid.
};

/** 0 if it cannot be read. */
uint32_t python_thread_tid(struct python_threads *threads, const struct python_vm *vm, uint64_t state);

/** Those that are running Python code, the newest interpreter's first. */
struct thread_states python_thread_states(struct python_threads *threads, const struct python_vm *vm,
					  pid_t own_tid);
void python_threads_deinit(struct python_threads *threads);
