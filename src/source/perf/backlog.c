#include "source/perf/backlog.h"

#include "source/perf/thinning.h"

enum {
	FULL_RATE_SIZE = 16 << 20,
	HALVING_STEP = 2 << 20,
	LOWEST_RATE_SIZE = FULL_RATE_SIZE + MAX_HALVINGS * HALVING_STEP,
	MAX_SAMPLES_SIZE = LOWEST_RATE_SIZE + (16 << 20),
};

struct backlog_limits backlog_limits(size_t queued)
{
	return (struct backlog_limits){
		.halvings = (unsigned)((queued - MIN(queued, FULL_RATE_SIZE)) / HALVING_STEP),
		.drops_samples = queued >= MAX_SAMPLES_SIZE,
		.drops_changes = queued >= MAX_BACKLOG_SIZE,
	};
}

/*
 * With deep stacks or many CPUs, one read can pass all the limits. It counts only up to the lowest rate, so
 * that nothing is dropped before that has been tried.
 */
size_t backlog_charge(size_t queued, size_t bytes)
{
	return queued < LOWEST_RATE_SIZE ? MIN(bytes, LOWEST_RATE_SIZE - queued) : bytes;
}
