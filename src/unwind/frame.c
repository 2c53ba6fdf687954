#include "unwind/frame.h"

void frame_hold(const struct frame *frame)
{
	if (frame->kind == FRAME_NATIVE)
		image_hold(frame->image);
	else if (frame->kind == FRAME_SOURCE)
		function_hold(frame->function);
	else if (frame->code)
		code_hold(frame->code);
}

static void frame_drop(const struct frame *frame)
{
	if (frame->kind == FRAME_NATIVE)
		image_drop(frame->image);
	else if (frame->kind == FRAME_SOURCE)
		function_drop(frame->function);
	else
		code_drop(frame->code);
}

void frames_truncate(struct frames *frames, size_t count)
{
	while (frames->count > count)
		frame_drop(&frames->items[--frames->count]);
}

void frames_deinit(struct frames *frames)
{
	frames_truncate(frames, 0);
	vec_free(frames);
}

static enum code_kind kind_of(const struct frame *frame)
{
	switch (frame->kind) {
	case FRAME_CODE: // A stub with a source file stands for a native method of the language.
		return frame->code->tier.kind == CODE_STUB && *frame->code->function->file
			       ? CODE_GENERATED
			       : frame->code->tier.kind;
	case FRAME_SOURCE:
		return frame->tier.kind;
	case FRAME_GENERATED:
		return CODE_GENERATED;
	default:
		return CODE_NATIVE;
	}
}

void frames_cut_runtime(struct frames *frames, size_t first)
{
	size_t end = first;
	while (end < frames->count &&
	       (kind_of(&frames->items[end]) == CODE_NATIVE || kind_of(&frames->items[end]) == CODE_STUB))
		end++;
	if (end == frames->count || kind_of(&frames->items[end]) == CODE_UNKNOWN)
		return;
	for (size_t i = first; i < end; i++)
		frame_drop(&frames->items[i]);
	vec_splice(frames, first, end - first, 0);
}
