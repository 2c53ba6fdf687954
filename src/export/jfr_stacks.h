/* A profile's stacks, functions and class names as JFR constants. JFR knows only Java's methods. */
#pragma once

#include "export/jfr_types.h"
#include "profile/path.h"

struct jfr_function;

struct jfr_stacks {
	const struct profile *profile;
	struct jfr_writer *writer;
	struct jfr_function *functions; // By the profile's index.
	uint32_t *stack_ids; // Likewise; 0 until it has one.
	struct map class_ids; // By the address of the name.
	struct call_path path;
};

struct jfr_stacks jfr_stacks_of(const struct profile *profile, struct jfr_writer *writer);
void jfr_stacks_deinit(struct jfr_stacks *stacks);

/* These add a constant when it is first asked for, and give its id; or 0, which is null, for PROFILE_NONE. */
uint32_t jfr_stack_id(struct jfr_stacks *stacks, uint32_t stack);
uint32_t jfr_method_id(struct jfr_stacks *stacks, uint32_t function);

/** @param name One of the profile's strings, such as "java.util.Map[]" or "GIL"; or "" if it is not known. */
uint32_t jfr_class_id(struct jfr_stacks *stacks, const char *name);

static inline uint32_t jfr_line(uint32_t line)
{
	return line && line <= INT32_MAX ? line : JFR_UNKNOWN_INT;
}
