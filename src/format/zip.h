/* Reads files out of a zip archive, such as a jar of sources. Not ZIP64, encryption or rare compressions. */
#pragma once

#include "base/buffer.h"

struct zip_entry {
	struct cursor name; // In the archive, with no NUL.
	uint16_t method;
	uint32_t header_offset, stored_size, size;
};

/** Finds the directory of @p archive, for zip_next. False if it is no archive. */
bool zip_directory(struct cursor archive, struct cursor *directory_out);

/** False after the last entry, or at damage. */
bool zip_next(struct cursor *directory, struct zip_entry *entry_out);

/** Appends the entry's size in bytes to @p out, so check that first. On failure, appends nothing. */
bool zip_extract(struct cursor archive, const struct zip_entry *entry, struct buffer *out);
