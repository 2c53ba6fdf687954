/* What an nmethod tells for certain of where its instructions came from, for code/inlining.h. */
#pragma once

#include "runtime/vm/hotspot/scopes.h"

/** Adds the facts to the blob's code, and decides whether that is coarse. It may give a scope a new site. */
void hotspot_facts_read(struct hotspot_vm *vm, struct hotspot_blob *blob, struct hotspot_debug_info *info,
			uint64_t time_ns);
