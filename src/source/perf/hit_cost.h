/* What the hit of a breakpoint costs a thread. It differs severalfold between real and virtual machines. */
#pragma once

#include "source/event.h"

/* The least that each has taken. All zeroes at first. */
struct exception_costs {
	uint64_t trap_ns, fault_ns;
	uint64_t measured_ns;
};

/** Times both on the calling thread, unless that was just done. */
void exception_costs_update(struct exception_costs *costs, uint64_t now_ns);

/* How the samples of one breakpoint have been of late. All zeroes at first. */
struct hit_sizes {
	double copied; // Bytes of stack.
	double faulted; // The share whose copy ran into the end of the stack.
};

void hit_sizes_add(struct hit_sizes *sizes, const struct sample_event *sample);

struct hit_cost {
	double ns;
	double doubt_ns; // How far off that may be.
};

/** @param gap_ns The CPU time from one hit to the next. */
struct hit_cost hit_cost_estimate(const struct exception_costs *costs, struct hit_sizes sizes,
				  double wake_ups, uint64_t gap_ns);
