/* Where a command's result goes: standard output, or a file that appears whole or not at all. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/staged_file.h"

struct output {
	FILE *file;
	const char *name; // For messages.
	char *path; // NULL unless a draft is being written.
	struct staged_file draft;
};

/**
 * NULL and "-" are standard output. A device or a pipe is written as it is.
 * @param mode The permissions of a new file, before the umask.
 */
struct error *output_open(struct output *output, const char *path, mode_t mode);

/** Reports any failed write, or else puts the file in its place. */
struct error *output_commit(struct output *output);

/** Removes a draft that was not committed. Accepts all zeroes. */
void output_deinit(struct output *output);

#define AUTO_OUTPUT CLEANUP(output_deinit) struct output

/** Refuses an @p output_path, which may be NULL, that would replace the file at @p input_path. */
struct error *output_spare_input(const char *output_path, const char *input_path);

/** Flushes @p file, and reports any write to it that failed. */
struct error *output_flush(FILE *file, const char *name);
