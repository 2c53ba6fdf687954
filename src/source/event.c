#include "source/event.h"

#include "os/task.h"

bool sample_read_stack(const struct sample_event *sample, uint64_t remote_addr, uint64_t *value_out)
{
	if (stack_segment_read(&sample->stack, remote_addr, value_out, sizeof(*value_out)))
		return true;
	for (size_t i = 0; sample->capture && i < sample->capture->stack.count; i++) {
		if (stack_segment_read(&sample->capture->stack.items[i], remote_addr, value_out,
				       sizeof(*value_out)))
			return true;
	}
	return false;
}

struct attachment sample_attachment(const struct sample_event *sample, const struct attachment_type *type)
{
	for (size_t i = 0; sample->capture && i < sample->capture->attachments.count; i++) {
		if (sample->capture->attachments.items[i].type == type)
			return sample->capture->attachments.items[i];
	}
	return (struct attachment){ 0 };
}

void sample_copy_stack(struct event *event, uint8_t *room, size_t size)
{
	struct sample_event *sample = &event->sample;
	uint64_t sp = sample->regs.value[REG_SP];
	sample->stack = (struct stack_segment){ sp, room, task_read_memory(event->tid, sp, room, size) };
	sample->stack_cut = sample->stack.size == size;
}
