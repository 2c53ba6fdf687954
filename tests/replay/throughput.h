/* Times a replay: the readers, and the thread that names and writes. Playing the fixture does not count. */
#pragma once

#include "convert/converter.h"

/** @return A sink to use in place of the converter's. The first @p skipped samples only warm up. */
struct event_sink *throughput_begin(struct converter *converter, uint64_t skipped);

/** Prints the samples that were timed, their frames, and the nanoseconds of CPU time. */
void throughput_end(void);
