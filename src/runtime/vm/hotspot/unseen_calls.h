/* A call that is in no safepoint's chain was inlined without a trace, unless it was left out as never made.
 */
#pragma once

#include "runtime/vm/hotspot/scopes.h"

/** Adds a fact to the blob's code for each method that has such a call, and for its loops that have none. */
void hotspot_unseen_calls_find(struct hotspot_vm *vm, struct hotspot_blob *blob,
			       const struct hotspot_debug_info *info, uint64_t time_ns);
