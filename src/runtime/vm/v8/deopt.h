/*
 * Makes a marker whenever a frame leaves optimized code. That is eager if a check in the code has failed, and
 * lazy if V8 invalidated the code while the frame waited for a call.
 */
#pragma once

#include "runtime/probe.h"

struct v8_deopts {
	uint64_t eager_reasons, lazy_reasons; // The addresses of the tables of their names, or 0.
	struct map reason_by_code; // Of each invalidated Code, the address of the reason's name.
};

/** @p mapping is of the image that holds V8. */
void v8_deopts_init(struct v8_deopts *deopts, const struct mapping *mapping);
void v8_deopts_deinit(struct v8_deopts *deopts);

/** For a call of Deoptimizer::New. */
void v8_add_deopt(struct runtime *runtime, const struct probe_hit *hit);

/** For a call of Code::SetMarkedForDeoptimization. */
void v8_note_invalidation(struct runtime *runtime, const struct probe_hit *hit);
