#pragma once

#include "base/cache.h"
#include "base/intern.h"
#include "native/cfi.h"
#include "unwind/discovery.h"
#include "unwind/interleave.h"
#include "unwind/unwinder.h"

struct ranked_stepper {
	struct stepper *stepper;
	size_t rank;
	void *state; // Lent to each walk.
};

/* Code that a frame may be in, and where that code was. */
struct suspect {
	struct code *code;
	uint64_t start;
};

struct suspects {
	uint64_t remote_addr; // What they were found for, in this walk; or 0.
	struct suspect list[MAX_CANDIDATES];
	size_t count;
	struct code *discovered; // Names the frame unless an announcement does; may be NULL.
};

/* An interpreted frame that waits for its place in the stack. */
struct interp_frame {
	struct frame frame;
	struct native_anchor anchor;
};

struct unwinder {
	struct process *process;
	const struct code_map *code_map;
	bool ignores_claims;
	VEC(struct ranked_stepper) steppers;
	struct function *marks[MARK_COUNT];
	struct labels labels; // Of the last walk.
	struct virtual_thread virtual_thread; // Likewise.
	struct unmounted_samples unmounted;
	VEC(struct interp_frame) interp_frames; // Of this walk.
	size_t interp_frames_placed;

	struct discovery *discovery;
	struct suspects suspects;
	struct cache cfi_by_code; // By serial.
	struct cache analysis_by_place, code_uses_fp, follows_call, fp_heights;
	struct intern_table analyses;
};

/** For the current pc, which is in generated code. Valid until the walk moves on. */
const struct suspects *generated_suspects(struct walk *walk);

/** Reads code as it was at the sample, where that is known. @return How many bytes could be read. */
size_t walk_read_code(struct walk *walk, uint64_t remote_addr, uint8_t *bytes, size_t size);

bool walk_is_signal_return(struct walk *walk, uint64_t remote_addr);

enum step_result walk_step_by_row(struct walk *walk, const struct cfi_row *row);

/** Of a blocked thread only the sp and pc are known, so a row that needs the fp has it worked out. */
enum step_result walk_step_without_fp(struct walk *walk, const struct cfi_row *row);

/** Steps by what the instructions do. @p suspect is NULL in a file, or if nothing is known of the code. */
enum step_result walk_step_by_analysis(struct walk *walk, const struct suspect *suspect);
void unwinder_expire_steps(struct unwinder *unwinder, uint64_t now_ns);
void unwinder_forget_steps(struct unwinder *unwinder);

/** Places the frames that were anchored to the one just left, which began at @p anchor_index and at @p
 * anchor_sp. */
void interleave_after_step(struct walk *walk, size_t anchor_index, uint64_t anchor_sp);
void interleave_finish(struct walk *walk);
