/* Hardware breakpoints in the processes that a sampler follows. Each hit comes as a SAMPLE_HIT. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct breakpoint_request {
	uint32_t number; // The caller's choice: above 0, and never used before.
	pid_t pid;
	uint64_t remote_addr;
	uint32_t stack_size; // 0 for as much as a sample has.
	bool needs_captures;
	bool comes_in_bursts; // Each hit matters, so it takes a longer burst to make it back off.

	// Chooses among the threads that exist. New threads and forks inherit it, and an exec ends it.
	bool (*is_for)(void *context, pid_t tid);
	void *context;
};

struct breakpoints {
	/** It must be cleared even after an error, since some threads may have it. That tells cause and
	 * remedy. */
	struct error *(*set)(struct breakpoints *breakpoints, const struct breakpoint_request *request);
	void (*clear)(struct breakpoints *breakpoints, uint32_t number);
};
