/*
 * Lowers the rate while the consumer cannot keep up. Of each so many samples of a CPU, one is kept with the
 * weight of all. It is picked at random, so that it keeps step with no loop and favours no thread.
 */
#pragma once

#include <stdatomic.h>

#include "source/event.h"

enum { MAX_HALVINGS = 8 };

struct thinned_group {
	uint32_t size, left, kept_at;
	uint32_t dropped; // Since the last that was kept.
};

/* All zeroes keeps every sample. */
struct thinning {
	atomic_uint shift; // The rate has been halved so many times.

	// The consumer's.
	uint64_t batch_ns; // When it took the batch that it is at, or 0.
	uint64_t streak_ns, longest_ns; // Its time on batches since it last had none, and the most on one.
	uint64_t window_ns, busy_ns; // When that began, and its time on batches since.

	// Of whoever empties the rings.
	VEC(struct thinned_group) groups; // By CPU.
	unsigned short random[3];
};

/** The consumer calls it each time it asks for a batch. */
void thinning_pace(struct thinning *thinning, uint64_t now_ns, bool got_batch);

/**
 * @param more_shift Halves the rate so many times more, for a backlog that will not wait for the consumer.
 * @return False if another sample stands for this one.
 */
bool thinning_pass(struct thinning *thinning, size_t cpu_index, unsigned more_shift,
		   struct sample_event *sample);
void thinning_deinit(struct thinning *thinning);
