/* The sampler that needs no perf events: it stops a thread with ptrace, copies its stack and lets it go. */
#pragma once

#include "source/sampler.h"

enum stop_role {
	STOP_ALONE,
	STOP_BESIDE_ANOTHER, // That one tells the sink all changes. This samples only what it holds.
};

struct error *stop_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  enum stop_role role, struct sampler **sampler_out);

/** Before the start: the exit status of @p pid is for our caller to collect. */
void stop_sampler_spare_child(struct sampler *sampler, pid_t pid);

/** Begins or ends holding the samples of a process. */
void stop_sampler_hold(struct sampler *sampler, pid_t pid, bool held);

/** Whether a thread stands still, waiting for the next deliver. */
bool stop_sampler_is_holding(struct sampler *sampler);
