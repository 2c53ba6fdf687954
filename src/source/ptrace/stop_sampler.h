/* The sampler that needs no perf events: it stops a thread with ptrace, copies its stack and lets it go. */
#pragma once

#include "source/sampler.h"

struct error *stop_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  struct sampler **sampler_out);

/**
 * One that works beside another sampler, which tells the sink all changes. It samples only what it is told to
 * hold. @param ready_fd The other's eventfd, which serves both.
 */
struct error *stop_sampler_create_beside(const struct sampling_options *options, struct event_sink *sink,
					 int ready_fd, struct sampler **sampler_out);

/** Before the start: the exit status of @p pid is for our caller to collect. */
void stop_sampler_spare_child(struct sampler *sampler, pid_t pid);

/** Begins or ends holding the samples of a process. */
void stop_sampler_hold(struct sampler *sampler, pid_t pid, bool held);
