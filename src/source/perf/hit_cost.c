#include "source/perf/hit_cost.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/perf/events.h"

/*
 * The rest of a hit, fitted to a C loop and to V8 on virtual machines whose traps take 3.5 and 10 µs. The
 * longer a thread runs between two hits, the less of the kernel's path is still in the caches.
 */
#define RECORD_NS 3000
#define BYTES_COPIED_PER_NS 12
#define GAP_PER_CACHE_MISSES 24
#define USUAL_DOUBT 0.1

/* A reader that is woken preempts the thread, and each other event of the recording makes that dearer. */
#define TRAPS_PER_WAKE_UP 2.5
#define WAKE_UP_DOUBT 0.5

/* A busy host slows the traps of one CPU for seconds, so the mean of ours says little of the target's. */
#define USUAL_OVER_LEAST 1.12
#define MEASURING_INTERVAL_NS (50 * NS_PER_MS)

enum { ROUNDS = 6, SMOOTHING = 16 };

static __attribute__((noinline)) void trap(void)
{
	__asm__ volatile("");
}

static void fault_in_kernel(void)
{
	syscall(SYS_uname, NULL);
}

static uint64_t time_call(void (*call)(void), uint64_t least_ns)
{
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = clock_now_ns();
		call();
		uint64_t took_ns = clock_now_ns() - start_ns;
		least_ns = MIN(least_ns ?: took_ns, took_ns);
	}
	return least_ns;
}

void exception_costs_update(struct exception_costs *costs, uint64_t now_ns)
{
	if (costs->trap_ns && now_ns < costs->measured_ns + MEASURING_INTERVAL_NS)
		return;
	struct perf_event_attr attr = { .size = sizeof(attr) };
	perf_event_make_breakpoint(&attr, (uintptr_t)trap);
	AUTO_FD fd = perf_event_open(&attr, 0, -1, 0);
	if (fd < 0)
		return;
	*costs = (struct exception_costs){ time_call(trap, costs->trap_ns),
					   time_call(fault_in_kernel, costs->fault_ns), now_ns };
}

void hit_sizes_add(struct hit_sizes *sizes, const struct sample_event *sample)
{
	sizes->copied += ((double)sample->stack.size - sizes->copied) / SMOOTHING;
	sizes->faulted += (!sample->stack_cut - sizes->faulted) / SMOOTHING;
}

struct hit_cost hit_cost_estimate(const struct exception_costs *costs, struct hit_sizes sizes,
				  double wake_ups, uint64_t gap_ns)
{
	double trap_ns = (double)costs->trap_ns * USUAL_OVER_LEAST;
	double record_ns =
		RECORD_NS + (double)costs->fault_ns * sizes.faulted + sizes.copied / BYTES_COPIED_PER_NS;
	double wake_up_ns = trap_ns * TRAPS_PER_WAKE_UP * wake_ups;
	double cache_misses_ns = MIN((double)gap_ns / GAP_PER_CACHE_MISSES, trap_ns);
	double ns = trap_ns + record_ns + cache_misses_ns;
	return (struct hit_cost){ ns + wake_up_ns, ns * USUAL_DOUBT + wake_up_ns * WAKE_UP_DOUBT };
}
