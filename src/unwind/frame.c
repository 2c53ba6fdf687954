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

void frames_truncate(struct frames *frames, size_t count)
{
	while (frames->count > count) {
		const struct frame *frame = &frames->items[--frames->count];
		if (frame->kind == FRAME_NATIVE)
			image_drop(frame->image);
		else if (frame->kind == FRAME_SOURCE)
			function_drop(frame->function);
		else
			code_drop(frame->code);
	}
}
