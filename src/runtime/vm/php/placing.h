/* Matches PHP's frames with the machine stack, which gives each its place, its tier and its line. */
#pragma once

#include "runtime/vm/php/frames.h"
#include "runtime/vm/php/machine.h"

struct php_placing {
	bool has_frames;
	bool calls_pcre; // The innermost frame is of a function such as preg_match.
	const struct php_frame *compiled_leaf; // The innermost frame, if it is running compiled code.
};

/** Interleaves the frames that were captured with the sample. @param has_jit The JIT is on. */
struct php_placing php_place_frames(struct walk *walk, const struct php_machine_stack *machine, bool has_jit);
