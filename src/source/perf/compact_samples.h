/*
 * Keeps samples small: see bpf/compact_sample.h. Without BPF the kernel copies all that it can, and only the
 * recorder's own copy ends with the stack.
 */
#pragma once

#include "source/perf/ring_set.h"
#include "source/sampler.h"

struct compact_samples;

struct compact_samples *compact_samples_create(struct ring_set *set, struct event_sink *sink);
void compact_samples_destroy(struct compact_samples *compact);

/** Call for each sample. Cuts its copy off where the stack ends, and keeps its thread's plan current. */
void compact_samples_fit(struct compact_samples *compact, struct event *event);

/** Call for each batch, once it is in order. */
void compact_samples_forget_ended(struct compact_samples *compact, const struct event_batch *batch);

/** How many the kernel has lost, if it counts them. */
uint64_t compact_samples_lost(const struct compact_samples *compact);
