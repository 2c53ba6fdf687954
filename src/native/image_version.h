/* The version of a program that exports none, from the messages in its file. */
#pragma once

#include "native/image.h"

/** A number such as 17.0.9 that follows @p prefix in its constants, for the caller to free, or NULL. */
char *image_version_after(const struct image *image, const char *prefix);

/** The same in @p text, such as a path. */
char *text_version_after(const char *text, const char *prefix);
