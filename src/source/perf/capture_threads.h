/*
 * Captures a thread at the instant of its sample, with no signal or stop.
 *
 * Each CPU has a thread of ours that is pinned to it and waits on its ring. The sample's own interrupt wakes
 * that thread, which takes the CPU from the target. The kernel's records of context switches then show
 * whether the target lost the CPU at once, and got none until the capture was over.
 *
 * These threads only look at the rings. The ring reader empties them, and makes the last two calls.
 */
#pragma once

#include "source/perf/ring_set.h"
#include "source/sampler.h"

struct capture_threads;

/**
 * Returns once each thread is on its CPU.
 * @param set Its rings must not change while they run.
 * @param crowded_fd An eventfd to signal when a ring is half full. Nobody else may poll the rings of samples.
 */
struct error *capture_threads_start(struct ring_set *set, struct event_sink *sink, int crowded_fd,
				    struct capture_threads **threads_out);

/** What they have captured can still be taken. */
void capture_threads_stop(struct capture_threads *threads);
void capture_threads_destroy(struct capture_threads *threads);

/**
 * Sets the head of each ring of samples to where the captures have got.
 * @return The time of the oldest sample that is left beyond a head, or @p now_ns. Both are on the records'
 * clock.
 */
uint64_t capture_threads_settle(struct capture_threads *threads, struct ring_set *set, uint64_t now_ns);

/**
 * Gives the sample at the tail of a ring its capture, which lasts until the next call.
 * @return False if a later sample stands for this one too.
 */
bool capture_threads_complete(struct capture_threads *threads, size_t ring_index, struct event *event);
