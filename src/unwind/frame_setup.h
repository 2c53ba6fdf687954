/* Whether a function that has no unwind data keeps a frame pointer, told by the instructions around a pc. */
#pragma once

#include <stdbool.h>

#include "arch/code_window.h"

struct frame_setup {
	bool has_record; // The frame pointer is this function's own, and not one that a caller left.
	uint64_t entry; // A place before the pc where the function had put nothing on the stack; or 0.
	uint64_t jumps_to; // If the instructions tell nothing, where they go on with the same frame; or 0.
};

/** @param returns The pc is a return address. */
struct frame_setup frame_setup_at(const struct code_window *window, uint64_t pc, bool returns);
