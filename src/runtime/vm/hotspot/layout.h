/* Where one build of HotSpot keeps what the reader needs. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "runtime/vm/hotspot/vmstructs.h"

struct hotspot_layout {
#define FIELD(member, need, names) struct hotspot_field member;
#define SIZE(member, need, names) uint32_t member;
#include "runtime/vm/hotspot/layout.def"
#undef FIELD
#undef SIZE

	unsigned jdk; // The release, for the few changes that no field shows.
};

/** Fails, naming it, if a required field is missing. */
struct error *hotspot_layout_load(struct hotspot_layout *layout, struct hotspot_vmstructs *tables,
				  struct memory *memory);

/** Reads an integer in HotSpot's UNSIGNED5 packing, as in scopes, line tables and field lists. */
uint32_t hotspot_layout_unpack(const struct hotspot_layout *layout, struct cursor *stream);
