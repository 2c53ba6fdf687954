/* One frame of a sampled stack, on its way from the unwinder to the recording. */
#pragma once

#include "code/code.h"
#include "native/image.h"

enum frame_kind {
	FRAME_NATIVE, // An ELF address in an image.
	FRAME_KERNEL,
	FRAME_CODE, // An address in code that a runtime reader identified.
	FRAME_SOURCE, // A function and line with no machine code of their own, or a mark such as [broken].
	FRAME_GENERATED, // An address that the code map names when the recording is read.
};

/* Holds its image, code or function. */
struct frame {
	enum frame_kind kind;
	bool returns; // The address is a return address, so the instruction meant is the one before it.
	uint32_t line, column; // SOURCE; as in a site.
	uint64_t address;
	uint64_t remote_addr; // The pc, for a frame of walk_push_pc in a mapping; else 0.
	union {
		struct image *image;
		struct code *code; // GENERATED: what was discovered there, in case nobody names it; or NULL.
		struct function *function;
	};
	struct tier tier; // SOURCE
};

struct frames {
	struct frame *items;
	size_t count, capacity;
};

/** Takes one more hold on what @p frame refers to, for a copy of it. */
void frame_hold(const struct frame *frame);

/** Drops the frames from index @p count on. */
void frames_truncate(struct frames *frames, size_t count);
void frames_deinit(struct frames *frames);

/**
 * Drops the kernel's, native and stub frames at the top of the stack that begins at index @p first, if a
 * frame of the language lies below them.
 */
void frames_cut_runtime(struct frames *frames, size_t first);
