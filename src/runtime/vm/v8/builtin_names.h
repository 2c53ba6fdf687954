/* A stripped V8 has no symbols for its builtins, but it still has the table that names them in its logs. */
#pragma once

#include "process/process.h"

enum { V8_BUILTIN_NAME_SIZE = 128 };

struct v8_builtin_name {
	char text[V8_BUILTIN_NAME_SIZE];
};

/** The names of the first @p count builtins by id, for the caller to free; NULL unless all were found. */
struct v8_builtin_name *v8_read_builtin_names(const struct process *process, struct image *image,
					      size_t count);
