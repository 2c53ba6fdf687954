/* Runtimes pack tier, file and line into the names that they announce, each in its own way. This unpacks
 * them. */
#pragma once

#include "code/code.h"

struct parsed_name {
	struct function *function; // NULL if the name is in another format.
	struct tier tier;
	bool short_lived; // As in struct code.
};

/** Gets a copy of the name, which it may cut up only once it has recognised it. */
typedef struct parsed_name name_parser_fn(char *text, const char *file);

/** What a parser gives for a runtime's own code. */
struct parsed_name name_parser_stub(const char *name);

/** "(String, java.io.File)" for "(java.lang.String, java.io.File)", as in source. The caller frees it. */
char *name_parser_java_signature(const char *parameters);

/** Unpacks the name of code that was made under its announced name, and is not yet claimed. */
void name_parser_rename(struct code *code);

/** Code with no bytes yet. @p file, which may be NULL, serves if the name gives none. */
struct code *name_parser_make_code(const char *announced_name, const char *file, uint64_t start,
				   uint32_t size);
