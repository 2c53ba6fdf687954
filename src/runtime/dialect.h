/* Runtimes pack tier, file and line into the names that they announce, each in its own way. This unpacks
 * them. */
#pragma once

#include "code/code.h"

/** Code with no bytes yet. @p file, which may be NULL, serves if the name gives none. */
struct code *dialect_make_code(const char *announced_name, const char *file, uint64_t start, uint32_t size);

/** The function that a JavaScript engine's reader and its files both call by this name. */
struct function *dialect_javascript_function(const char *name, const char *file, uint32_t line);
