#include "source/perf/duty_cycle.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

#define MIN_WINDOW_NS NS_PER_MS
#define MAX_WINDOW_NS (16 * NS_PER_MS)
#define MAX_OFF_NS (200 * NS_PER_MS)

/* What the sums of CPU time begin with. Else a few windows that find the target asleep skew the scale. */
#define TRUST_IN_CLOCK_NS (25 * NS_PER_MS)

/* What is left of the sums after each window. A rate that followed the program's phases would bias the
 * shares. */
#define RATE_MEMORY 0.9
#define CPU_MEMORY 0.98

/* If hits take more of a window than this, an error in their cost swamps the rest. */
#define MAX_SHARE_OF_HITS 0.67

/* Beyond this share of the totals, the user is told. */
#define MAX_DOUBT 0.2

enum {
	HITS_IN_WINDOW = 16,
	SWITCH_TIME_SHARE = 100, // A cycle is at least this many times as long as a switch.
	WINDOWS_TO_JUDGE = 8,
	CYCLES_TO_SETTLE = 8,
};

static void remember_scale(struct duty_cycle *cycle, uint64_t from_ns, double scale)
{
	cycle->newest = (cycle->newest + 1) % DUTY_CYCLE_HISTORY;
	cycle->history[cycle->newest].from_ns = from_ns;
	cycle->history[cycle->newest].scale = scale;
}

double duty_cycle_scale(const struct duty_cycle *cycle, uint64_t time_ns)
{
	size_t at = cycle->newest;
	for (int left = DUTY_CYCLE_HISTORY; --left && cycle->history[at].from_ns > time_ns;)
		at = (at + DUTY_CYCLE_HISTORY - 1) % DUTY_CYCLE_HISTORY;
	return cycle->history[at].from_ns ? cycle->history[at].scale : 1;
}

uint64_t duty_cycle_begin(struct duty_cycle *cycle, uint64_t now_ns)
{
	cycle->hits = cycle->on_ns = cycle->cycles = cycle->owed_ns = 0;
	cycle->true_off_ns = cycle->planned_off_ns = TRUST_IN_CLOCK_NS;
	cycle->windows = 0;
	cycle->switched_ns = now_ns;
	cycle->window_ns = MIN_WINDOW_NS;
	return now_ns + MIN_WINDOW_NS;
}

/* What chance has left over in earlier windows is made up for in the next few, so that it does not add up. */
static double correction_of(const struct duty_cycle *cycle)
{
	double owed_cycles = cycle->owed_ns / cycle->true_off_ns * cycle->cycles;
	return cycle->true_off_ns / cycle->planned_off_ns *
	       MIN(MAX(1 + owed_cycles / CYCLES_TO_SETTLE, 0.5), 2);
}

uint64_t duty_cycle_open(struct duty_cycle *cycle, uint64_t now_ns, uint64_t off_cpu_ns)
{
	cycle->planned_ratio = (double)(now_ns - cycle->switched_ns) / (double)cycle->window_ns;
	cycle->off_cpu_ns = off_cpu_ns;
	cycle->switched_ns = now_ns;
	remember_scale(cycle, now_ns, 1 + cycle->planned_ratio * correction_of(cycle));
	return now_ns + cycle->window_ns;
}

static void learn_cpu_time(struct duty_cycle *cycle, const struct duty_window *window)
{
	const struct perf_counts *counts = &window->counts;
	double cpu_ns = (double)counts->cpu_ns, hits_ns = (double)counts->hits * window->hit.ns;
	double useful_ns = MAX(cpu_ns - hits_ns, cpu_ns * (1 - MAX_SHARE_OF_HITS));
	double lost_share = counts->hits ? MIN((double)counts->lost / (double)counts->hits, 1) : 0;

	cycle->true_off_ns =
		cycle->true_off_ns * CPU_MEMORY + (double)cycle->off_cpu_ns + useful_ns * lost_share;
	cycle->planned_off_ns =
		cycle->planned_off_ns * CPU_MEMORY + cycle->planned_ratio * useful_ns * (1 - lost_share);
	cycle->cycles = cycle->cycles * CPU_MEMORY + 1;
	cycle->owed_ns += (double)cycle->off_cpu_ns + useful_ns -
			  cycle->history[cycle->newest].scale * useful_ns * (1 - lost_share);
	cycle->useful_ns = cycle->useful_ns * CPU_MEMORY + cpu_ns - hits_ns;
	cycle->doubt_ns = cycle->doubt_ns * CPU_MEMORY + (double)counts->hits * window->hit.doubt_ns;
	cycle->is_too_dense = cycle->doubt_ns > MAX_DOUBT * MAX(cycle->useful_ns, MIN_WINDOW_NS);
}

uint64_t duty_cycle_close(struct duty_cycle *cycle, const struct duty_window *window, double rate)
{
	cycle->windows++;
	learn_cpu_time(cycle, window);
	cycle->hits = cycle->hits * RATE_MEMORY + (double)window->counts.hits;
	cycle->on_ns = cycle->on_ns * RATE_MEMORY + (double)(window->end_ns - cycle->switched_ns);
	cycle->switched_ns = window->end_ns;

	double hits_per_ns = cycle->hits / MAX(cycle->on_ns, 1), excess = hits_per_ns * NS_PER_S / rate - 1;
	if (excess < 0.5 && (cycle->windows >= WINDOWS_TO_JUDGE || !cycle->hits)) {
		remember_scale(cycle, window->end_ns, 1);
		return 0;
	}

	double window_ns = MIN(MAX(HITS_IN_WINDOW / hits_per_ns, MIN_WINDOW_NS), MAX_WINDOW_NS);
	double off_ns = MIN(MAX(excess, 0.5) * window_ns, MAX_OFF_NS);
	double stretch = MAX((double)(window->switch_ns * SWITCH_TIME_SHARE) / (window_ns + off_ns), 1);
	cycle->window_ns = (uint64_t)(window_ns * stretch);

	// Cycles that were all alike would keep step with a loop.
	return window->end_ns + (uint64_t)(off_ns * stretch * (0.5 + erand48(cycle->random)));
}
