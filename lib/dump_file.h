/* Finding or creating the one jitdump of this process. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "descriptor.h"

/** Opens it for appending. It is made in @p directory unless some copy of the library has already made it. */
int jitsight_dump_file_open(const char *directory, struct descriptor *file_out, char path_out[PATH_MAX]);

/** The size past which the kernel would answer a write with SIGXFSZ. */
uint64_t jitsight_file_size_limit(void);
