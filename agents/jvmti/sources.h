/* Turns HotSpot's stack for each pc of a compilation into lines and a tree of inlined calls. */
#pragma once

#include "jitsight.h"
#include "methods.h"

struct call;

/* Owns the arrays that a description points to. */
struct sources {
	struct jitsight_line *lines;
	struct jitsight_inline *inlines;
	struct call *calls;
	uint32_t line_count, inline_count;
};

/**
 * Gives @p code, a compilation of @p root, its lines and inlines; or leaves it without, if memory is short.
 * @param compile_info As the CompiledMethodLoad event has it.
 */
void sources_describe(struct sources *sources, struct method_cache *cache, const struct method *root,
		      const void *compile_info, struct jitsight_code *code);
void sources_deinit(struct sources *sources);
