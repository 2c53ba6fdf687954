/* Steps over the frames of JavaScriptCore's interpreter, LLInt, and of its generated code. */
#pragma once

#include "runtime/runtime.h"

struct bun_frames {
	struct target *target;
	struct image *image;
	uint64_t opcodes, opcodes_size; // The table of LLInt's handlers; 0 if there is none.
	uint64_t searched_epoch;
	uint64_t interpreter_start, interpreter_end; // 0 until they are known.
	struct function *interpreter;
};

/** @p mapping is of Bun's file. */
struct bun_frames bun_frames_make(struct target *target, const struct mapping *mapping);
void bun_frames_deinit(struct bun_frames *frames);

enum step_result bun_frames_step(struct bun_frames *frames, struct walk *walk);
