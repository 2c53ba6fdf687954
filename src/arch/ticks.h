/* The CPU's own counter, which some JITs stamp their records with. */
#pragma once

#include <stdint.h>

uint64_t ticks_now(void);
