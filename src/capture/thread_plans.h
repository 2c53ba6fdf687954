/*
 * How little of a thread a sample needs. A walk that reaches the root shows where the stack ends, and that is
 * believed of a thread once many walks have agreed: one that runs coroutines has several stacks.
 */
#pragma once

#include "base/map.h"
#include "source/event.h"

/* Only a walk can tell whether a stack goes on beyond the sampler's copy, and where it ends. */
struct stack_extent {
	bool overflowed; // The walk needed more than was copied.
	uint64_t root_sp; // 0 unless it reached the root.
	uint64_t missed_addr; // Otherwise the last that it could not read, or 0.
};

/* A walk may read this far beyond the stack pointer of the root. */
enum { ROOT_FRAME_SIZE = 512 };

/* All zeroes is an empty one. */
struct thread_plans {
	struct map by_tid;
};

/** Call after each walk. */
void thread_plans_learn(struct thread_plans *plans, const struct event *sample, struct stack_extent extent);

/** For a thread that has been walked to its root. */
void thread_plans_set_frames(struct thread_plans *plans, pid_t tid, const struct frame_list *frames);

/** All zeroes while the end of its stack is unsure. */
struct thread_plan thread_plans_get(const struct thread_plans *plans, pid_t tid);

/** Forgets those that have long had no sample, and with UINT64_MAX all. */
void thread_plans_expire(struct thread_plans *plans, uint64_t time_ns);
