/* Turns the samples of one process into frames. */
#pragma once

#include "capture/plan.h"
#include "code/verdict.h"
#include "unwind/walk.h"

/** Both must outlive the unwinder. */
struct unwinder *unwinder_create(struct process *process, const struct code_map *code_map);
void unwinder_destroy(struct unwinder *unwinder);

/** Steppers are asked by rising @p rank. */
void unwinder_add_stepper(struct unwinder *unwinder, struct stepper *stepper, size_t rank);

/** While the code map is out of date, generated frames get only the names that discovery gives them. */
void unwinder_ignore_claims(struct unwinder *unwinder, bool ignore);

/** Appends its frames, innermost first: at least one, and a mark last unless it reached the root. */
struct stack_extent unwinder_walk(struct unwinder *unwinder, const struct event *event,
				  struct frames *frames);

/** Whether a frame that it gave is that mark. */
bool unwinder_is_mark(const struct unwinder *unwinder, const struct frame *frame, enum walk_mark mark);

/** Those that the steppers gave the sample of the last walk. */
const struct labels *unwinder_labels(const struct unwinder *unwinder);

/** The one that the sample of the last walk was of. Its id is 0 if there was none. */
const struct virtual_thread *unwinder_virtual_thread(const struct unwinder *unwinder);

struct unmounted_samples {
	struct unmounted_sample {
		struct virtual_thread thread;
		size_t first_frame, frame_count;
		double stands_for;
		bool waiting; // And not queueing for a carrier.
		struct lock_wait lock;
	} * items;
	size_t count, capacity;
	struct map holders; // The ids of those threads, by the addresses of some locks that they hold.
};

void unmounted_samples_deinit(struct unmounted_samples *samples);

/**
 * Appends the frames of virtual threads that are on no carrier at the time of @p event, which must be now.
 * @return Valid until the next call. NULL if they cannot be read just now.
 */
const struct unmounted_samples *unwinder_sample_unmounted(struct unwinder *unwinder,
							  const struct event *event, struct frames *frames);

/** Gives a sighting the best witness there is, kept in @p room. False if there is none. */
bool sighting_add_witness(struct sighting *sighting, const struct sample_event *sample, struct memory *memory,
			  uint8_t *room);
