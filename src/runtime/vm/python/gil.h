/* Tells whether a thread is waiting for a global interpreter lock, and which thread has that. */
#pragma once

#include "runtime/vm/python/threads.h"
#include "source/lock_wait.h"

/* All zeroes is a fresh one. */
struct python_gil_reader {
	unsigned cleanup_offset; // In glibc's thread descriptor; 0 until it is found.
	unsigned searches;
};

enum lock_verdict python_find_gil(struct python_gil_reader *reader, struct python_threads *threads,
				  const struct python_vm *vm, pid_t own_tid, struct lock_query *query);
