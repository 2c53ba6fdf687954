/* What to show of a listing: cold stretches are folded, and loops get a bracket in the margin. */
#pragma once

#include "profile/annotation.h"
#include "profile/listing.h"

enum { LAYOUT_MAX_LANES = 4 };

struct layout_loop {
	uint32_t first_row, last_row;
	unsigned lane; // 0 is next to the instructions.
	uint64_t self;
};

struct layout {
	bool *covered; // For each row: it belongs to the annotated function.
	bool *shown;
	VEC(struct layout_loop) loops; // Each has samples, and both its ends are shown.
	unsigned lanes;
};

/** @param min_percent The share of @p version below which an instruction is cold. With 0, all are shown. */
struct layout layout_of(const struct listing *listing, const struct annotation *annotation,
			const struct annotation_version *version, double min_percent);
void layout_deinit(struct layout *layout);
