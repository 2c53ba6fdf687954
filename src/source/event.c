#include "source/event.h"

#include <string.h>

uint64_t sample_stack_end(const struct sample_event *sample)
{
	uint64_t end = sample->regs.value[REG_SP];
	for (size_t i = 0; i < MAX_STACK_SEGMENTS && sample->stack[i].bytes; i++)
		end = sample->stack[i].remote_addr + sample->stack[i].size;
	return end;
}

bool sample_read_stack(const struct sample_event *sample, uint64_t remote_addr, uint64_t *value_out)
{
	for (size_t i = 0; i < MAX_STACK_SEGMENTS && sample->stack[i].bytes; i++) {
		const struct stack_segment *segment = &sample->stack[i];
		uint64_t offset = remote_addr - segment->remote_addr;
		if (offset < segment->size && segment->size - offset >= sizeof(*value_out)) {
			memcpy(value_out, segment->bytes + offset, sizeof(*value_out));
			return true;
		}
	}
	return false;
}

struct attachment sample_attachment(const struct sample_event *sample, const struct attachment_type *type)
{
	for (size_t i = 0; i < sample->attachment_count; i++) {
		if (sample->attachments[i].type == type)
			return sample->attachments[i];
	}
	return (struct attachment){ 0 };
}
