#include "unwind/interleave.h"

#include "unwind/unwinder_private.h"

/* The frame that was pushed last leaves the stack, with its hold, until its anchor is found. */
static void set_aside(struct walk *walk, struct native_anchor anchor)
{
	vec_push(&walk->unwinder->interp_frames,
		 (struct interp_frame){ walk->frames->items[--walk->frames->count], anchor });
}

void interleave_source(struct walk *walk, struct function *function, uint32_t line, struct tier tier,
		       struct native_anchor anchor)
{
	walk_push_source(walk, function, line, tier);
	set_aside(walk, anchor);
}

void interleave_mark(struct walk *walk, enum walk_mark mark, struct native_anchor anchor)
{
	walk_push_mark(walk, mark);
	set_aside(walk, anchor);
}

struct frame *interleave_next_in(struct walk *walk, uint64_t start_addr, uint64_t end_addr)
{
	struct unwinder *unwinder = walk->unwinder;
	for (size_t i = unwinder->interp_frames_placed; i < unwinder->interp_frames.count; i++) {
		uint64_t stack_addr = unwinder->interp_frames.items[i].anchor.stack_addr;
		if (stack_addr)
			return stack_addr >= start_addr && stack_addr < end_addr
				       ? &unwinder->interp_frames.items[unwinder->interp_frames_placed].frame
				       : NULL;
	}
	return NULL;
}

/* Moves the waiting frames before index @p end into the stack, at index @p at. */
static void place(struct walk *walk, size_t at, size_t end)
{
	struct unwinder *unwinder = walk->unwinder;
	struct frame *room = vec_splice(walk->frames, at, 0, end - unwinder->interp_frames_placed);
	while (unwinder->interp_frames_placed < end)
		*room++ = unwinder->interp_frames.items[unwinder->interp_frames_placed++].frame;
}

void interleave_after_step(struct walk *walk, size_t anchor_index, uint64_t anchor_sp)
{
	struct unwinder *unwinder = walk->unwinder;
	size_t end = unwinder->interp_frames_placed;
	bool hidden = false;
	for (size_t i = end; i < unwinder->interp_frames.count; i++) {
		const struct native_anchor *anchor = &unwinder->interp_frames.items[i].anchor;
		if (!anchor->stack_addr)
			continue;
		if (anchor->stack_addr < anchor_sp || anchor->stack_addr >= walk_sp(walk))
			break;
		end = i + 1;
		hidden |= anchor->hidden;
	}
	if (hidden)
		frames_truncate(walk->frames, anchor_index);
	if (end > unwinder->interp_frames_placed)
		place(walk, anchor_index, end);
}

void interleave_finish(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	place(walk, walk->frames->count, unwinder->interp_frames.count);
	unwinder->interp_frames.count = unwinder->interp_frames_placed = 0;
}
