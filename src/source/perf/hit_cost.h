/* What the hit of a breakpoint costs a thread. It differs tenfold between real and virtual machines. */
#pragma once

#include <stdint.h>

/** Times a breakpoint on the calling thread, which takes a millisecond. @return At least 1. */
uint64_t hit_cost_measure_trap(void);

/** With a sample that copies that many bytes of stack. */
uint64_t hit_cost_ns(uint64_t trap_ns, double copied);
