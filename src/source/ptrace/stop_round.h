/* The work of the stop sampler's own thread: in each round, a sample of every thread that is owed one. */
#pragma once

#include "source/ptrace/proc_poll.h"
#include "source/ptrace/stop_sampler.h"
#include "source/ptrace/tracer.h"

struct rounds {
	struct tracer tracer;
	struct proc_poll poll;
	enum stop_role role;
	struct capturer *capturer;
	bool serves_locks; // Their sampler relies on it for names and mappings.
	bool has_preempted;
	uint64_t unpolled_ns; // Since the sink last had room.
	uint32_t stream;
	uint32_t stack_size;
	uint8_t stack[MAX_STACK_COPY], witness[WITNESS_SIZE];
};

/** The caller sets the poll up, and gives the role, capturer, stream and stack size. */
void rounds_init(struct rounds *rounds);
void rounds_deinit(struct rounds *rounds);

/** A thread that has no CPU stops later, so call tracer_wait between rounds. */
void rounds_run_one(struct rounds *rounds, uint64_t elapsed_ns);

/** After the last round: the time for which the sink had no room will never be sampled. */
void rounds_count_unpolled(struct rounds *rounds);
