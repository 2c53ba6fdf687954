/*
 * The sampler that needs no perf events. It polls /proc, reads a thread that waits where it lies, and stops
 * one that runs with ptrace.
 */
#pragma once

#include "source/sampler.h"

enum stop_role {
	STOP_ANY_THREAD,
	STOP_NO_INTERPRETER, // It takes the CPU from such a thread instead, and gets no native frames.

	// For wall time beside another sampler, which tells the sink all changes. A thread that runs gives a
	// SAMPLE_RUNNING.
	STOP_NO_THREAD,
};

/** The one that it samples: the first that is CPU or wall time. With none, it only tells changes. */
const struct wanted_event *stop_sampler_event(const struct sampling_options *options);

struct error *stop_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  enum stop_role role, struct sampler **sampler_out);

/** Whether the next deliver has events. */
bool stop_sampler_has_events(struct sampler *sampler);
