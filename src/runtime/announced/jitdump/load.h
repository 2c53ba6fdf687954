/* Makes a code version from a load record and the records that go before it. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "code/code.h"
#include "format/jitdump.h"

enum line_shift { SHIFT_UNKNOWN, SHIFT_NONE, SHIFT_FOR_PERF };

struct load_context {
	struct map lines_by_address; // To a struct pending_lines, as compilers may interleave their records.
	struct buffer eh_frame; // For the next load.
	struct buffer extension; // The body of the one that describes the next load.
	bool big_endian;
	enum line_shift shift;
};

void load_keep_lines(struct load_context *context, const struct jitdump_record *record);
void load_keep_unwinding(struct load_context *context, const struct jitdump_unwinding_info *info);
void load_keep_extension(struct load_context *context, const struct jitdump_record *record);

/** @param extension_out What described the load, or zeroes. Its pointers are valid until the next is kept. */
struct code *load_make_code(struct load_context *context, const struct jitdump_load *load,
			    struct jitdump_extension *extension_out);
void load_context_deinit(struct load_context *context);
