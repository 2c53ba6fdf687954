/* The frames that say what a sample is about, such as `[class byte[]]`. */
#pragma once

#include "base/cache.h"
#include "base/label.h"
#include "unwind/frame.h"

/* All zeroes is an empty one. */
struct leaves {
	struct cache by_hash;
};

/** Puts the frame `[NAME VALUE]` on top of the stack that begins at index @p first. */
void leaves_add(struct leaves *leaves, struct label label, struct frames *frames, size_t first);
void leaves_expire(struct leaves *leaves, uint64_t now_ns);
void leaves_forget(struct leaves *leaves);
