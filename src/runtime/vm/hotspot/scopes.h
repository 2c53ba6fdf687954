/* An nmethod's debug information: which bytecode, inlined through which calls, each instruction came from. */
#pragma once

#include "runtime/vm/hotspot/blob.h"

#define NO_SCOPE UINT32_MAX

/* One level of an inlined call chain. */
struct hotspot_scope {
	uint64_t method;
	uint32_t bci;
	uint32_t caller; // An earlier scope, or NO_SCOPE.
	uint32_t site; // In the blob's code.
};

/* A PcDesc, which describes the instructions that end at its offset. */
struct hotspot_position {
	uint32_t offset;
	uint32_t scope; // NO_SCOPE if it could not be read.
};

struct hotspot_debug_info {
	VEC(struct hotspot_scope) scopes;
	VEC(struct hotspot_position) positions; // By offset.
	VEC(struct hotspot_position) safepoints; // Those of them that have an oop map and a scope.
};

/** Fills in the sites, spans and facts of the blob's code, and its described offsets. */
void hotspot_scopes_read(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t time_ns);

/** Reads the method and bci of the innermost scope at @p pc from the target. False if it has none. */
bool hotspot_scopes_find(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc,
			 struct hotspot_scope *scope_out);
