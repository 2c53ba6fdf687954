/*
 * Which functions of two profiles are the same, although the program may have been edited between them.
 *
 * Functions pair by name, signature and file. Where that leaves several, they pair by position, allowing for
 * how far their neighbours in the file have moved. What is then left of one name counts as one function.
 * A signature or a column counts only if all of that name have one, as old recordings do not.
 */
#pragma once

#include "profile/profile.h"

enum diff_side { DIFF_BEFORE, DIFF_AFTER, DIFF_SIDES };

struct pairing {
	uint32_t *keys[DIFF_SIDES]; // One for each function, and equal for those that belong together.
};

struct pairing pairing_of(const struct profile *before, const struct profile *after);
void pairing_deinit(struct pairing *pairing);
