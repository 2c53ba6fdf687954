/* The limit on open files. Each thread of a target takes some, and so does each file that it has mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/** Raises it as far as is permitted. Fork a command before, so that it keeps the limit that it had. */
void descriptors_raise_limit(void);

size_t descriptors_limit(void);

/** How many more can be opened, at most. */
size_t descriptors_left(void);

/** How many a sampler must leave for the targets' files. */
size_t descriptors_reserved(void);
