/* What `record` says of the recording that it has just made. */
#pragma once

#include "profile/profile.h"

/** @param path Of the recording, if one is left for other commands to read; else NULL. */
void summary_show(const struct profile *profile, const char *path);
