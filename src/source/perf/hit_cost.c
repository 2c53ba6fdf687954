#include "source/perf/hit_cost.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/perf/events.h"

/*
 * The rest of a hit, fitted to a C loop and to V8 on a virtual machine. The longer a thread runs between two
 * hits, the less of the kernel's path is still in the caches.
 */
#define TRAPS_PER_RECORD 0.5
#define BYTES_COPIED_PER_NS 3.5
#define GAP_PER_CACHE_MISSES 24

enum { ROUNDS = 5, CALLS_IN_ROUND = 32, SMOOTHING = 16 };

static __attribute__((noinline)) void trap(void)
{
	__asm__ volatile("");
}

static void fault_in_kernel(void)
{
	syscall(SYS_uname, NULL);
}

static uint64_t time_call(void (*call)(void))
{
	uint64_t least_ns = UINT64_MAX;
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = clock_now_ns();
		for (int i = 0; i < CALLS_IN_ROUND; i++)
			call();
		uint64_t took_ns = clock_now_ns() - start_ns;
		least_ns = MIN(least_ns, took_ns);
	}
	return least_ns / CALLS_IN_ROUND + 1;
}

struct exception_costs exception_costs_measure(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	perf_event_make_breakpoint(&attr, (uintptr_t)trap);
	UNUSED AUTO_FD fd = perf_event_open(&attr, 0, -1, 0);
	return (struct exception_costs){ time_call(trap), time_call(fault_in_kernel) };
}

void hit_sizes_add(struct hit_sizes *sizes, const struct sample_event *sample)
{
	sizes->copied += ((double)sample->stack.size - sizes->copied) / SMOOTHING;
	sizes->faulted += (!sample->stack_cut - sizes->faulted) / SMOOTHING;
}

uint64_t hit_cost_ns(struct exception_costs costs, struct hit_sizes sizes, uint64_t gap_ns)
{
	double record_ns = (double)costs.trap_ns * TRAPS_PER_RECORD + (double)costs.fault_ns * sizes.faulted +
			   sizes.copied / BYTES_COPIED_PER_NS;
	uint64_t cache_misses_ns = MIN(gap_ns / GAP_PER_CACHE_MISSES, costs.trap_ns);
	return costs.trap_ns + (uint64_t)record_ns + cache_misses_ns;
}
