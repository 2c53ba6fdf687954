/* Reads objects in the Java heap. A collector may move them at any moment, so each step is checked. */
#pragma once

#include "runtime/vm/hotspot/zgc.h"

/* How this JVM's options lay objects out. */
struct hotspot_object_format {
	bool narrow_references, narrow_classes, compact_headers;
	bool has_forwarding_marks; // Shenandoah leaves the new address in the header of an object's old copy.
	struct hotspot_zgc zgc;
	struct hotspot_narrowing {
		uint64_t base, shift;
	} references, classes;
	uint64_t heap_addr, string_class;
	uint32_t string_value, string_coder; // Offsets; JDK 8 has no coder.
};

/** False until the JVM has loaded its first classes. */
bool hotspot_object_format_load(const struct hotspot_vm *vm, struct hotspot_object_format *format);

/** The offset of a field that @p class declares or inherits, or 0. */
uint32_t hotspot_object_field_offset(const struct hotspot_vm *vm, uint64_t class, const char *name);

/** The object that the word at @p root_addr, which is outside the heap, refers to. */
uint64_t hotspot_object_from_root(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				  uint64_t root_addr);

/** The object that the field at @p field_addr refers to. */
uint64_t hotspot_object_from_field(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				   uint64_t field_addr);

/** The object that a field of @p object refers to. Gives 0 if that or @p offset is 0, which suits chains. */
static inline uint64_t hotspot_object_follow(const struct hotspot_vm *vm,
					     const struct hotspot_object_format *format, uint64_t object,
					     uint32_t offset)
{
	return object && offset ? hotspot_object_from_field(vm, format, object + offset) : 0;
}

/** Gives 0 for 0. */
uint64_t hotspot_object_class(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			      uint64_t object);

/** @param class_name As in "java/lang/String". A subclass does not count. */
bool hotspot_object_is(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
		       uint64_t object, const char *class_name);

/** The java.lang.Class object of @p class, which holds its static fields. */
uint64_t hotspot_object_of_class(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				 uint64_t class);

/* The elements of an array of references, each a field. */
struct hotspot_references {
	uint64_t first_addr;
	uint32_t count, size;
};

struct hotspot_references hotspot_object_references(const struct hotspot_vm *vm,
						    const struct hotspot_object_format *format,
						    uint64_t array);

/** The start of a java.lang.String as UTF-8, for the caller to free, or NULL if it is none. */
char *hotspot_object_string(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			    uint64_t string);

/* Objects are in a state that cannot be read only during a pause of the collector. */
struct hotspot_heap_phase {
	bool in_pause;
	uint32_t collections;
	uint64_t good_colour;
};

/** Looks at the target. @param memory In place of the VM's, if that cannot be read afresh. */
struct hotspot_heap_phase hotspot_heap_phase(const struct hotspot_vm *vm,
					     const struct hotspot_object_format *format,
					     struct memory *memory);

/** Whether objects that were read between the two can be believed. */
static inline bool hotspot_heap_was_steady(struct hotspot_heap_phase before, struct hotspot_heap_phase after)
{
	return !before.in_pause && !after.in_pause && before.collections == after.collections &&
	       before.good_colour == after.good_colour;
}
