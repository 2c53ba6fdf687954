/* Decides which perf events a recording's list takes, and which of them this machine and user can have. */
#pragma once

#include "source/perf/ring_set.h"
#include "source/sampler.h"

/**
 * Gives @p set its templates, without their streams. An event that cannot be had is an error if it is CPU
 * time or the last of the list, and otherwise a note to @p sink, which may be NULL.
 */
struct error *event_templates_choose(struct ring_set *set, const struct sampling_options *options,
				     struct event_sink *sink);

/** About how many stacks a second they copy on a busy CPU. */
uint64_t event_templates_rate(const struct ring_set *set);

/** NULL unless some samples lack the time in the kernel. */
struct error *event_templates_kernel_limit(const struct ring_set *set);
