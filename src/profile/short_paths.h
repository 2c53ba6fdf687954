/* The shortest end of a path that tells it from the other paths of a profile: "handlers/base.py". */
#pragma once

#include "profile/profile.h"

/** Sets the short path of each function. */
void short_paths_assign(struct profile *profile);

/** The last @p count components of @p path, or all of it. */
const char *path_tail(const char *path, size_t count);

/** How many components from the end tell two paths apart; 1 if they are equal. */
size_t path_tail_to_differ(const char *a, const char *b);
