/* Burns CPU time, and not wall time, so that a busy machine gives as many samples as an idle one. */
#pragma once

#include <time.h>

static inline long cpu_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

#define SPIN(ms) \
	for (long end_ = cpu_ms() + (ms); cpu_ms() < end_;) \
		for (volatile int i_ = 0; i_ < 100000; i_++)
