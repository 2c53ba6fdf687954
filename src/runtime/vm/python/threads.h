/* Finds the PyThreadState of a sampled thread. */
#pragma once

#include "base/map.h"
#include "runtime/vm/python/layout.h"

/* A thread has a state for each interpreter that it has entered. */
enum { MAX_STATES_OF_THREAD = 8 };

struct thread_states {
	uint64_t items[MAX_STATES_OF_THREAD];
	size_t count;
};

struct python_threads {
	struct map own_tids; // By our tid, for a process in another pid namespace.
	struct map states; // By its own tid: the last that was seen, which may have been freed since.
};

/** Those that are running Python code, the newest interpreter's first. */
struct thread_states python_thread_states(struct python_threads *threads, const struct python_vm *vm,
					  const struct process *process, pid_t tid);
void python_threads_deinit(struct python_threads *threads);
