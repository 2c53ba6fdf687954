/* The text of source files, which a recording only names. They are read from this machine on first use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct source_files;

/** @param roots Folders and zip archives to look in, as source_index.h says; borrowed. */
struct source_files *source_files_create(const char *const *roots, size_t root_count);
void source_files_destroy(struct source_files *sources);
DEFINE_SCOPED(source_files);

/**
 * @param file As a function names it.
 * @return The line, printable, with tabs expanded and cut if very long, or NULL. It lives as long as @p
 * sources.
 */
const char *source_files_line(struct source_files *sources, const char *file, uint32_t line);

/** When @p file was last changed, since the epoch, or 0 if it was not found. */
uint64_t source_files_changed_wall_ns(struct source_files *sources, const char *file);
