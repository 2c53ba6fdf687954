/* The kernel's tracepoints, as tracefs describes them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct tracepoint {
	uint64_t id;
	uint32_t tid_offset; // Of the field `pid` in its raw data.
};

/** For one that is about a thread, such as "sched/sched_wakeup". */
struct error *tracepoint_find(const char *name, struct tracepoint *tracepoint_out);
