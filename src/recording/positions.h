/*
 * The sites and spans of stored code, which can be packed into a quarter of their memory. A JIT that keeps
 * compiling leaves millions.
 */
#pragma once

#include "recording/recording.h"

/** Leaves the code without them. Packing them again, unchanged, takes no more room. */
void positions_pack(struct recording *recording, struct stored_code *stored);

/** Gives the code a copy, if they are packed. Whoever changes that clears is_packed. */
void positions_unpack(const struct recording *recording, struct stored_code *stored);

/** Like code_site_at, whether they are packed or not. */
uint32_t positions_site_at(const struct recording *recording, const struct stored_code *stored,
			   uint32_t offset);

struct code_site positions_site(const struct recording *recording, const struct stored_code *stored,
				uint32_t site);
