/*
 * When an event that backs off is on, and how many calls a hit then stands for.
 *
 * By the clock, that is the time off before its window over the window's length. But hits slow the target,
 * windows end late, and samples are lost. So the CPU time of both phases is measured, and corrects the scale.
 */
#pragma once

#include "source/perf/events.h"
#include "source/perf/hit_cost.h"

enum { DUTY_CYCLE_HISTORY = 32 };

/* All zeroes is one that has never begun. The sums forget slowly. */
struct duty_cycle {
	unsigned short random[3];
	uint64_t switched_ns, window_ns;
	double planned_ratio; // Of the last time off to the window after it.
	uint64_t off_cpu_ns; // In that time.

	double hits, on_ns; // For the rate.
	double true_off_ns, planned_off_ns; // CPU time: as it was, and as the hits that were kept stand for.
	double cycles; // In those two.
	double owed_ns; // CPU time that no hits have stood for, or below 0 if too many have. It is not
			// forgotten.
	double useful_ns; // CPU time in windows that hits did not take.
	double doubt_ns; // How far off that may be.
	unsigned windows;
	bool is_too_dense;

	// Hits are read late.
	struct {
		uint64_t from_ns;
		double scale;
	} history[DUTY_CYCLE_HISTORY];
	size_t newest;
};

struct duty_window {
	struct perf_counts counts;
	uint64_t end_ns;
	struct hit_cost hit; // To the target.
	uint64_t switch_ns; // What it cost us to end the window.
};

/* Each of these three is called at a switch, and gives the time of the next. */

/** It has been switched off. */
uint64_t duty_cycle_begin(struct duty_cycle *cycle, uint64_t now_ns);

/** @param off_cpu_ns The CPU time of the event's threads while it was off. */
uint64_t duty_cycle_open(struct duty_cycle *cycle, uint64_t now_ns, uint64_t off_cpu_ns);

/** @param rate Hits a second to aim for. @return 0 if the event may stay on from now. */
uint64_t duty_cycle_close(struct duty_cycle *cycle, const struct duty_window *window, double rate);

double duty_cycle_scale(const struct duty_cycle *cycle, uint64_t time_ns);
