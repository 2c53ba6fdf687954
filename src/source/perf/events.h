/* The kernel's events by the names that perf gives them, and opening one. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct perf_event_kind {
	uint32_t type;
	uint64_t config;
	bool counts_time, only_in_kernel;
};

struct error *perf_event_by_name(const char *name, struct perf_event_kind *kind_out);

bool perf_event_is_clock(const struct perf_event_attr *attr);

/** @return The descriptor, or a negative errno. */
int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

/** Makes it one that fires when a thread is about to run the instruction at that address. */
void perf_event_make_breakpoint(struct perf_event_attr *attr, uint64_t remote_addr);

/* Of an event and all that have inherited it. */
struct perf_counts {
	uint64_t hits, cpu_ns;
	uint64_t lost; // Samples, if the kernel counts them.
};

/** For an event whose read_format has TOTAL_TIME_RUNNING, and perhaps LOST. */
void perf_event_add_counts(int fd, struct perf_counts *counts);

/** The cause of a failed open, and its remedy. @p pid is 0 if the target had no part in it. */
struct error *perf_event_explain(int errno_value, const struct perf_event_attr *attr, const char *name,
				 pid_t pid);
