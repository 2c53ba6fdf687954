/* What the hit of a breakpoint costs a thread. It differs severalfold between real and virtual machines. */
#pragma once

#include "source/event.h"

/* All zeroes until it is measured. */
struct exception_costs {
	uint64_t trap_ns, fault_ns;
};

/** Times both on the calling thread, which takes a millisecond. */
struct exception_costs exception_costs_measure(void);

/* How the samples of one breakpoint have been of late. All zeroes at first. */
struct hit_sizes {
	double copied; // Bytes of stack.
	double faulted; // The share whose copy ran into the end of the stack.
};

void hit_sizes_add(struct hit_sizes *sizes, const struct sample_event *sample);

/** @param gap_ns The CPU time from one hit to the next. */
uint64_t hit_cost_ns(struct exception_costs costs, struct hit_sizes sizes, uint64_t gap_ns);
