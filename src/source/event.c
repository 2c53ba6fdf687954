#include "source/event.h"

#include <string.h>

bool sample_read_stack(const struct sample_event *sample, uint64_t remote_addr, uint64_t *value_out)
{
	uint64_t offset = remote_addr - sample->regs.value[REG_SP];
	if (offset >= sample->stack_size || sample->stack_size - offset < sizeof(*value_out))
		return false;
	memcpy(value_out, sample->stack + offset, sizeof(*value_out));
	return true;
}
