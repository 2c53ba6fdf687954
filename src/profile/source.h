/*
 * The text of source files. A recording holds the lines that source maps carried. Other files it only names,
 * and they are read from this machine on first use.
 */
#pragma once

#include "profile/profile.h"

/** Keeps a line in the profile. Where two recordings differ on it, it has no text. */
void profile_add_source_line(struct profile *profile, const char *file, uint32_t line, const char *untrusted);

/** Whether the profile holds lines of @p file, so that no other is looked for. */
bool profile_has_source(const struct profile *profile, const char *file);

struct source_files;

/** @param roots Folders and zip archives to look in, as source_index.h says; borrowed. */
struct source_files *source_files_create(const char *const *roots, size_t root_count);
void source_files_destroy(struct source_files *sources);
DEFINE_SCOPED(source_files);

/** For a profile that is about to be read: it applies the source maps in the roots. NULL if there are no
 * roots. */
struct source_mapper *source_files_mapper(const struct source_files *sources);

/**
 * @param file As a function of @p profile names it.
 * @return The line, printable, with tabs expanded and cut if very long, or NULL. It lives as long as both.
 */
const char *source_files_line(struct source_files *sources, const struct profile *profile, const char *file,
			      uint32_t line);

/** When @p file was last changed, since the epoch, or 0 if it was not found. */
uint64_t source_files_changed_wall_ns(struct source_files *sources, const char *file);
