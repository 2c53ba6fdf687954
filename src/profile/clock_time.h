/* A time as a log prints it: "14:03:20", "2027-01-02 14:03:20,250" or "2027-01-02T13:03:20.250Z". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* All zeroes is none. */
struct clock_time {
	bool is_set, has_date, has_zone; // Without a zone, it is in the reader's.
	struct tm parts;
	uint64_t fraction_ns;
};

bool clock_time_parse(const char *text, struct clock_time *time_out);

/** In nanoseconds since the epoch. One without a date is taken on the day that brings it nearest to a span.
 */
uint64_t clock_time_near(const struct clock_time *time, uint64_t start_ns, uint64_t end_ns);

struct clock_text {
	char text[48];
};

/** In the reader's zone, and so that clock_time_parse takes it. */
struct clock_text clock_time_format(uint64_t wall_ns);
