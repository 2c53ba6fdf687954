/* Finds classes and methods of the JDK itself by name. They are never unloaded. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

struct hotspot_wanted_class {
	const char *name; // As in "java/lang/Thread".
	uint64_t *class_out; // Left as it is unless the class is found.
};

/**
 * Looks among the classes that have been loaded since the last call.
 * @param newest The caller's note of how far that got: 0 at first.
 */
void hotspot_classes_find(const struct hotspot_vm *vm, const struct hotspot_wanted_class *wanted,
			  size_t count, uint64_t *newest);

/** A Method of that name which @p class declares, or 0. */
uint64_t hotspot_class_method(const struct hotspot_vm *vm, uint64_t class, const char *name);
