/*
 * Time spent waiting for locks. A thread of its own looks at the targets' threads at random moments, without
 * stopping them. It works beside another sampler, which tells the sink of processes and their mappings.
 */
#pragma once

#include "source/sampler.h"

/** Takes @p other over. The result stands for both. */
struct sampler *lock_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				    struct sampler *other);
