/* Makes an image of a file that can no longer be opened, from the parts of it that a process has mapped. */
#pragma once

#include "native/image.h"

/**
 * @param file The mapped parts at their file offsets; it is taken over.
 * @param load_address Where its first byte is mapped.
 * @return An image with unwind data and exported symbols, or NULL.
 */
struct image *image_rebuild(struct buffer *file, uint64_t load_address, const char *path);
