/* The sampler that has the kernel take samples, through perf events. */
#pragma once

#include "source/sampler.h"

/** The error is ERROR_DENIED if perf events are not permitted at all. */
struct error *perf_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  struct sampler **sampler_out);

enum perf_need { PERF_NEEDS_EVENTS, PERF_NEEDS_KERNEL, PERF_NEEDS_MEMORY, PERF_NEEDS_CGROUP };

/** Tries what the perf sampler needs to do its best by default. The error says how to get it. */
struct error *perf_sampler_check(enum perf_need need);
