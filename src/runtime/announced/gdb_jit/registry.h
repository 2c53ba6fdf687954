/* Follows the list of objects that a JIT keeps for debuggers, __jit_debug_descriptor, without stopping it. */
#pragma once

#include "base/map.h"
#include "runtime/runtime.h"

struct registry {
	struct target *target;
	uint64_t descriptor;
	struct map objects; // By the address of their list entry.
	uint64_t head[3]; // The descriptor as last read: every change to the list changes it.
	uint64_t looked_ns, walked_ns, walk_count;
};

struct registry_range {
	uint64_t start, serial;
};

struct registry_object {
	struct registry *registry;
	uint64_t entry, address, size; // Of its list entry, and of the object itself.
	uint64_t hash; // Of its first bytes; 0 if it was not read.
	uint64_t absent_ns, present_ns, last_walk;
	VEC(struct registry_range) ranges; // Of the code that it claims.
};

/** Where @p mapping's file has its descriptor, or 0. */
uint64_t registry_find(const struct mapping *mapping);

/**
 * Shows @p on_new each object that has appeared, and retires the code of those that have gone.
 * @p bytes is a copy of the object from xmalloc, which it takes over.
 */
void registry_poll(struct registry *registry, void (*on_new)(struct registry_object *object, uint8_t *bytes));

/** Claims the addresses of @p code for as long as its object is listed. */
void registry_claim(struct registry_object *object, struct code *code);
void registry_deinit(struct registry *registry);

/** Looks afresh. If it does, what was read of the object's code since it was found is that code. */
bool registry_still_lists(const struct registry_object *object);
