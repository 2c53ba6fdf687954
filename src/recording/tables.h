/* The rows of a recording's large tables, which are packed. */
#pragma once

#include "base/packed_tree.h"
#include "recording/format.h"

struct stored_stack {
	uint32_t caller, frame; // The caller is an earlier stack.
};

static inline void stored_stacks_push(struct packed_tree *stacks, struct stored_stack stack)
{
	packed_tree_push(stacks, stack.caller ? stacks->count - stack.caller : 0, stack.frame);
}

static ALWAYS_INLINE struct stored_stack stored_stack_at(const struct packed_tree *stacks, uint32_t number)
{
	uint32_t back = packed_tree_distance(stacks, number);
	return (struct stored_stack){ back ? number - back : 0, packed_tree_value(stacks, number) };
}

static inline void stored_frames_push(struct packed_table *frames, const struct stored_frame *frame)
{
	packed_push(frames, frame->kind, frame->returns, frame->tier_kind, frame->subject, frame->process,
		    frame->tier_name, frame->position, frame->column);
}

static ALWAYS_INLINE struct stored_frame stored_frame_at(const struct packed_table *frames, uint32_t number)
{
	return (struct stored_frame){
		packed_get(frames, number, 0), packed_get(frames, number, 1), packed_get(frames, number, 2),
		packed_get(frames, number, 3), packed_get(frames, number, 4), packed_get(frames, number, 5),
		packed_get(frames, number, 6), packed_get(frames, number, 7),
	};
}

static inline void stored_samples_push(struct packed_table *samples, const struct stored_sample *sample)
{
	packed_push(samples, sample->time_ns, sample->weight, sample->thread, sample->stack, sample->witness,
		    sample->witness_delay_us, sample->labels, sample->stream, sample->flags);
}

static ALWAYS_INLINE struct stored_sample stored_sample_at(const struct packed_table *samples, size_t index)
{
	return (struct stored_sample){
		packed_get(samples, index, 0), packed_get(samples, index, 1), packed_get(samples, index, 2),
		packed_get(samples, index, 3), packed_get(samples, index, 4), packed_get(samples, index, 5),
		packed_get(samples, index, 6), packed_get(samples, index, 7), packed_get(samples, index, 8),
	};
}
