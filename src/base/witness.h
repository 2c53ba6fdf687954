/* A witness is the aligned block of code around a sampled pc: evidence of which code was running. */
#pragma once

#include <stdint.h>

enum { WITNESS_SIZE = 64 };

static inline uint64_t witness_start(uint64_t pc)
{
	return pc & ~(uint64_t)(WITNESS_SIZE - 1);
}
