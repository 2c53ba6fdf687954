/* Names control frames as the backtraces of Ruby 3.4 do: "Foo#bar", "Foo.bar", "block in Foo#bar". */
#pragma once

#include "base/cache.h"
#include "runtime/vm/ruby/stack.h"

/* All zeroes is an empty one. */
struct ruby_names {
	struct cache functions; // By their text.
	struct cache places; // By stamp.
};

/** Equal stamps mean the same name and line. Take it while the frame is on its stack. */
uint64_t ruby_frame_stamp(const struct ruby_vm *vm, const struct ruby_frame *frame);

/**
 * False if the frame is half written, or its objects are being moved or no longer fit @p stamp. The function
 * is held by @p names.
 */
bool ruby_name_frame(struct ruby_names *names, const struct ruby_vm *vm, const struct ruby_frame *frame,
		     uint64_t stamp, struct ruby_place *place_out);

/** Forgets what has not been sampled for a while, or all if there is a lot. */
void ruby_names_trim(struct ruby_names *names, uint64_t now_ns);
void ruby_names_deinit(struct ruby_names *names);
