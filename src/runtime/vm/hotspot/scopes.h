/* An nmethod's debug information: which bytecode, inlined through which calls, each instruction came from. */
#pragma once

#include "runtime/vm/hotspot/blob.h"

/** Fills in the sites and spans of the blob's code, and its described offsets. */
void hotspot_scopes_read(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t time_ns);
