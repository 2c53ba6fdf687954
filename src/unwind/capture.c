/* The first walk of a held sample, which copies what naming it will take. */
#include <unistd.h>

#include "unwind/unwinder_private.h"

enum { MAX_DEEPER_STACK = 16 << 20 };

struct capture {
	struct event event;
	struct buffer deeper_stack; // What follows the sampler's own copy.
	VEC(struct attachment) attachments;
};

bool capture_more_stack(struct walk *walk, uint64_t remote_addr)
{
	struct sample_event *sample = &walk->capture->event.sample;
	struct buffer *deeper = &walk->capture->deeper_stack;
	uint64_t start = sample->stack[0].remote_addr + sample->stack[0].size, end = start + deeper->count;
	if (!sample->stack_cut || remote_addr < end || remote_addr - start >= MAX_DEEPER_STACK)
		return false;

	size_t size = roundup(remote_addr + sizeof(uint64_t), (uint64_t)getpagesize()) - end;
	bool read = memory_read_uncached(walk->process->memory, end, buffer_grow(deeper, size), size);
	if (!read)
		deeper->count -= size;
	sample->stack[1] = (struct stack_segment){ start, deeper->items, deeper->count };
	return read;
}

void walk_attach(struct walk *walk, const struct attachment_type *type, const void *items, size_t count)
{
	void *copy = count ? xmemdup(items, count * type->item_size) : NULL;
	vec_push(&walk->capture->attachments, (struct attachment){ type, copy, count });
}

/* Only a walk can tell where a stack ends. */
static void copy_rest_of_stack(struct walk walk)
{
	for (unsigned steps = 0; steps < WALK_MAX_FRAMES && walk_skip_frame(&walk) == STEP_CALLER; steps++) {
	}
}

void unwinder_capture(struct unwinder *unwinder, const struct event *event, struct event_batch *captured)
{
	struct capture capture = { *event };
	struct walk walk = walk_of_sample(unwinder, &capture.event);
	walk.capture = &capture;
	vec_for_each(entry, &unwinder->steppers) {
		struct walk own = walk;
		if (entry->stepper->capture)
			entry->stepper->capture(entry->stepper, &own);
	}
	if (event->sample.stack_cut)
		copy_rest_of_stack(walk);

	capture.event.sample.attachments = capture.attachments.items;
	capture.event.sample.attachment_count = capture.attachments.count;
	event_batch_add(captured, &capture.event);
	vec_for_each(attachment, &capture.attachments)
		free((void *)attachment->items);
	vec_free(&capture.attachments);
	buffer_deinit(&capture.deeper_stack);
}
