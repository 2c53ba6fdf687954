/* Finds a source file on this machine, from the path that it had where it was compiled or run. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "source_map/loader.h"

struct source_index;

/** Fails unless @p root is a folder, a zip archive or a source map that can be read. */
struct error *source_root_check(const char *root);

/** The roots are borrowed, and not looked at until they are needed. */
struct source_index *source_index_create(const char *const *roots, size_t root_count);
void source_index_destroy(struct source_index *index);
DEFINE_SCOPED(source_index);

/**
 * Reads the file at @p path, or else the one in the roots whose path ends most like it.
 * @param changed_wall_ns_out When that file, or its archive, was last changed.
 */
bool source_index_read(struct source_index *index, const char *path, struct buffer *text_out,
		       uint64_t *changed_wall_ns_out);

/** The source maps in the roots. It lives as long as the index. */
struct map_store *source_index_maps(struct source_index *index);
