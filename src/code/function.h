/* A function as its programmer knows it, whatever it was compiled to. Equal fields mean the same function. */
#pragma once

#include "base/macros.h"
#include "base/shared.h"

/* Longer names and paths are cut, and then end in "...". */
enum { FUNCTION_MAX_TEXT = 4096 };

struct script_function;

struct function {
	struct shared shared;
	const char *name; // As a frame shows it: no prefix or tier mark. Brackets mark what is not a name.
	const char *signature; // Text that tells it from its namesakes, such as "(int, long)", or "".
	const char *file; // Its source, or "".
	const char *module; // The path of the ELF file that holds it, or "".
	uint32_t line; // Where it begins, or 0.
	uint32_t column; // Likewise, from 1. Set by its maker, where one line may hold several functions.
	struct script_function *in_script; // Owned. NULL unless a source map may yet apply to it.
};

/** Copies the strings; @p file and @p module may be NULL. The caller is the one holder. */
struct function *function_create(const char *name, const char *file, uint32_t line, const char *module);

/** Likewise. @p signature may be NULL too, and must be the same in every run of the program. */
struct function *function_create_with_signature(const char *name, const char *signature, const char *file,
						uint32_t line, const char *module);

/** Whether the names and the signatures are the same. */
bool function_names_match(const struct function *a, const struct function *b);

static inline struct function *function_hold(struct function *function)
{
	shared_hold(&function->shared);
	return function;
}

/** Accepts NULL. */
void function_drop(struct function *function);
DEFINE_SCOPED_WITH(function, function_drop);
