/* Runtimes pack tier, file and line into the names that they announce, each in its own way. This unpacks
 * them. */
#pragma once

#include "code/code.h"

struct unpacked {
	struct function *function; // NULL if the name is of another dialect.
	struct tier tier;
};

/** Gets a copy of the name, which it may cut up only once it has recognised it. */
typedef struct unpacked dialect_fn(char *text, const char *file);

/** What a dialect gives for a runtime's own code. */
struct unpacked dialect_stub(const char *name);

/** Unpacks the name of code that was made under its announced name, and is not yet claimed. */
void dialect_rename(struct code *code);

/** Code with no bytes yet. @p file, which may be NULL, serves if the name gives none. */
struct code *dialect_make_code(const char *announced_name, const char *file, uint64_t start, uint32_t size);

/** The function that a JavaScript engine's reader and its files both call by this name. */
struct function *dialect_javascript_function(const char *name, const char *file, uint32_t line);
