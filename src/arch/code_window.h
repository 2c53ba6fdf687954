/* A stretch of machine code that is at hand, and the address that it runs at. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct code_window {
	unsigned machine;
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

/** What an emulator reads its code with, if its context is a window. @return How many bytes there were. */
static inline size_t code_window_read(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
	const struct code_window *window = context;
	uint64_t offset = address - window->address;
	if (offset >= window->size)
		return 0;
	size = MIN(size, window->size - offset);
	memcpy(bytes, window->bytes + offset, size);
	return size;
}
