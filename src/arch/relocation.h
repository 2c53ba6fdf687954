/* The ELF relocations that debug and unwind data use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct relocation_kind {
	uint8_t size; // 0 for any other relocation.
	bool relative;
};

struct relocation_kind relocation_kind(uint32_t type);
