#include "source/perf/hit_cost.h"

#include "base/clock.h"
#include "base/file.h"
#include "source/perf/events.h"

enum { ROUNDS = 5, CALLS_IN_ROUND = 32, BYTES_COPIED_PER_NS = 10, SAMPLE_NS = 500 };

static __attribute__((noinline)) void trap_here(void)
{
	__asm__ volatile("");
}

uint64_t hit_cost_measure_trap(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	perf_event_make_breakpoint(&attr, (uintptr_t)trap_here);
	UNUSED AUTO_FD fd = perf_event_open(&attr, 0, -1, 0);
	uint64_t least_ns = UINT64_MAX;
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = clock_now_ns();
		for (int call = 0; call < CALLS_IN_ROUND; call++)
			trap_here();
		uint64_t took_ns = clock_now_ns() - start_ns;
		least_ns = MIN(least_ns, took_ns);
	}
	return least_ns / CALLS_IN_ROUND + 1;
}

uint64_t hit_cost_ns(uint64_t trap_ns, double copied)
{
	return trap_ns + SAMPLE_NS + (uint64_t)(copied / BYTES_COPIED_PER_NS);
}
