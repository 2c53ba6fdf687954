/* Finds where a function begins and ends in undescribed generated code, and names it by its bytes. */
#pragma once

#include <stdbool.h>

#include "arch/code_window.h"

struct extent {
	size_t start, end; // Offsets in the window.
};

/**
 * The function around the offset @p pc. The result is the same from any pc in it.
 * @param returns The pc is a return address, and so ends an instruction of the function.
 * @return False if no instruction boundary lies there, as when the code has been replaced since.
 */
bool extent_find(const struct code_window *window, size_t pc, bool returns, struct extent *extent_out);

/** A hash of @p function that leaves out only its addresses, which change from run to run. */
uint32_t extent_hash(const struct code_window *function, bool (*is_address)(void *context, uint64_t value),
		     void *context);
