/* Reads objects in the Java heap. A collector may move them at any moment, so each step is checked. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

/* How this JVM's options lay objects out. */
struct hotspot_object_format {
	bool narrow_references, narrow_classes, compact_headers;
	bool shifted_references; // Generational ZGC keeps colour bits below the address.
	uint32_t string_value, string_coder; // Offsets; JDK 8 has no coder.
};

/** False until the JVM has loaded its first classes. */
bool hotspot_object_format_load(const struct hotspot_vm *vm, struct hotspot_object_format *format);

/** The offset of a field that @p class declares, or 0. */
uint32_t hotspot_object_field_offset(const struct hotspot_vm *vm, uint64_t class, const char *name);

/** The object that a word outside the heap refers to. */
uint64_t hotspot_object_from_root(const struct hotspot_object_format *format, uint64_t root);

/** The object that the field at @p field_addr refers to. */
uint64_t hotspot_object_from_field(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				   uint64_t field_addr);

/** The start of a java.lang.String as UTF-8, for the caller to free, or NULL if it is none. */
char *hotspot_object_string(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			    uint64_t string);
