/* The frames that say what a sample is about, such as `[class byte[]]`. */
#pragma once

#include "base/label.h"
#include "base/map.h"
#include "unwind/frame.h"

/* All zeroes is an empty one. */
struct leaves {
	struct map by_hash;
};

/** Puts the frame `[NAME VALUE]` on top of the stack that begins at index @p first. */
void leaves_add(struct leaves *leaves, struct label label, struct frames *frames, size_t first);
void leaves_forget(struct leaves *leaves);
