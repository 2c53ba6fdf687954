/* Where the samples of one function fell: by compilation, inlined copies included, and by source line. */
#pragma once

#include "profile/tally.h"

struct annotation_version {
	uint32_t code; // PROFILE_NONE where it ran without code of its own, as in an interpreter.
	uint32_t tier;
	bool inlined; // The code is another function's.
	struct cost cost;
	uint64_t own; // Self, and the self of all that was inlined into the function here.
};

struct annotation_line {
	uint32_t line;
	struct cost cost;
	uint32_t callee; // The function that most of its calls went to, or PROFILE_NONE.
	uint64_t callee_value;
};

/* What the JIT did to the function, or refused to do. */
struct annotation_marker {
	uint32_t line; // 0 if it is about the whole function, as when another did not inline it.
	const struct marker_sum *sum; // In the tally.
};

struct annotation {
	const struct tally *tally;
	uint32_t function;
	VEC(struct annotation_version) versions; // Hottest first.
	VEC(struct annotation_line) lines; // In order; without line 0. Each has samples or markers.
	VEC(struct annotation_marker) markers; // By line, then the most frequent first.
};

struct annotation *annotation_create(const struct tally *tally, uint32_t function);
void annotation_destroy(struct annotation *annotation);
DEFINE_SCOPED(annotation);

/** Whether the instructions of @p site, which may be NO_SITE, are the function's or inlined into it. */
bool annotation_covers(const struct annotation *annotation, const struct profile_code *code, uint32_t site);

/** The index of the first marker at @p line or after it. */
size_t annotation_markers_from(const struct annotation *annotation, uint32_t line);

/** For a version without code. */
const char *annotation_why_no_code(const struct annotation *annotation,
				   const struct annotation_version *version);
