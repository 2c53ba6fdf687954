/*
 * The instructions of compiled code, for `annotate`. A trace runs through several functions, and only PHP's
 * frames tell which of them a sample is in. So each function gets a code version of its own for the trace.
 */
#pragma once

#include "base/cache.h"
#include "runtime/runtime.h"

/* All zeroes is an empty one. */
struct php_codes {
	struct cache by_key;
	struct cache by_pc; // In announced code: the version that a sample there was last given.
};

/**
 * Turns a source frame into one of the code that holds the walk's pc, if the bounds of that are known.
 * @param stamp Of the frame's function.
 */
void php_add_instructions(struct php_codes *codes, const struct target *target, struct walk *walk,
			  uint64_t stamp, struct frame *frame);

/** Pushes the walk's pc for a sample that has no frames. PHP names a whole trace after one of its functions.
 */
void php_push_uncaptured(struct php_codes *codes, const struct target *target, struct walk *walk);
void php_codes_deinit(struct php_codes *codes);
