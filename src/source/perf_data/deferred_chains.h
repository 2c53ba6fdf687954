/*
 * Joins samples with their user stacks, which `perf record --call-graph fp,defer` has the kernel report once
 * the thread leaves it. A sample waits here until then, so it reaches the sink after later ones of other
 * threads.
 */
#pragma once

#include "base/map.h"
#include "source/perf/decode.h"
#include "source/sampler.h"

struct deferred_chains {
	struct event_sink *sink;
	struct map threads; // By tid.
	size_t waiting_bytes;
};

/** Passes @p event on, now or later. @p cookie is that of its perf_origin. */
void deferred_chains_add_event(struct deferred_chains *chains, const struct event *event, uint64_t cookie);
void deferred_chains_add_chain(struct deferred_chains *chains, const struct deferred_chain *chain);

/** Passes on the samples that still wait, as they are, and frees all. */
void deferred_chains_flush(struct deferred_chains *chains);
