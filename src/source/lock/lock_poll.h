/*
 * The rounds of the lock sampler: which threads there are, and which of them are looked at in this round.
 *
 * A thread that has long stood still is looked at once in a stride of several rounds, and that look weighs as
 * much as all of them. Its round is drawn before the stride begins, so the sums stay true.
 */
#pragma once

#include "base/map.h"
#include "source/lock/lock_look.h"

struct lock_poll {
	struct lock_looks looks;
	struct map processes; // By pid.
	size_t thread_count;
	uint64_t round, draws;
};

/** @param weight The time that the round stands for. */
void lock_poll_run_round(struct lock_poll *poll, uint64_t weight);

/** Gives the sink the time that threads still carry. */
void lock_poll_deinit(struct lock_poll *poll);

/** A random number below @p limit. */
uint64_t lock_poll_draw(struct lock_poll *poll, uint64_t limit);
