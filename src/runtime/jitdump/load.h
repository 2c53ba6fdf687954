/* Makes a code version from a load record and the records that go before it. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "code/code.h"
#include "format/jitdump.h"

enum line_shift { SHIFT_UNKNOWN, SHIFT_NONE, SHIFT_FOR_PERF };

struct load_context {
	struct map
		lines_by_address; // To a struct pending_lines: compiler threads may interleave their records.
	struct buffer eh_frame; // For the next load.
	enum line_shift shift;
};

void load_keep_lines(struct load_context *context, const struct jitdump_record *record);
void load_keep_unwinding(struct load_context *context, const struct jitdump_unwinding_info *info);
struct code *load_make_code(struct load_context *context, const struct jitdump_load *load);
void load_context_deinit(struct load_context *context);
