/* The tables in which libjvm describes its own C++ types, for the sake of debuggers. */
#pragma once

#include "base/intern.h"
#include "process/process.h"

/* A member of a C++ class. All zeroes is one that this JVM lacks. */
struct hotspot_field {
	bool exists;
	uint8_t size; // Of an integer or a pointer.
	uint32_t offset;
	uint64_t address; // Of a static member.
};

struct hotspot_vmstructs {
	struct intern_table names; // "Class::member", or "Class" for a type, whose offset is its size.
	VEC(struct hotspot_field) fields; // By the number of the name.
};

/** @return False if the tables cannot be read, as before libjvm is initialised. */
bool hotspot_vmstructs_read(struct hotspot_vmstructs *tables, struct memory *memory, struct image *libjvm,
			    uint64_t bias);
void hotspot_vmstructs_deinit(struct hotspot_vmstructs *tables);

/** @param names Alternatives with "|" between them; the first that exists is taken. */
struct hotspot_field hotspot_vmstructs_find(struct hotspot_vmstructs *tables, const char *names);

/** The member of the object at @p object, or a static one if that is 0. What is unreadable gives 0. */
static inline uint64_t hotspot_field_read(struct memory *memory, uint64_t object, struct hotspot_field field)
{
	uint64_t value = 0;
	if (!field.exists || (!object && !field.address))
		return 0;
	return memory_read(memory, field.address ?: object + field.offset, &value, field.size) ? value : 0;
}
