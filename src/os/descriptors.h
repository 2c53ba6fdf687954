/* The limit on open files. Each thread of a target takes some, and so does each file that it has mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/** Raises it as far as is permitted. Fork a command before, so that it keeps the limit that it had. */
void descriptors_raise_limit(void);

size_t descriptors_limit(void);

/** How many more can be opened, at most. */
size_t descriptors_left(void);

/** Takes over one that only saves opening a file again, unless half of the limit is used. @return It, or -1.
 */
int descriptors_keep_if_plenty(int *fd);

/** Whether a sampler can open so many more, and leave enough for the targets' files. */
bool descriptors_suffice(size_t count);

/** A limit under which it could, with some to spare. */
size_t descriptors_limit_for(size_t count);
