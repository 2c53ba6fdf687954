/* Files that appear whole or not at all, and files that never appear. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct staged_file {
	int fd, folder_fd;
	char *draft_name; // NULL while there is nothing to remove.
	char *prefix; // The folder with a slash, or "": for messages.
	bool keeps_old; // The file that the draft replaces is kept as NAME.old.
};

/**
 * Creates a draft. Keep its descriptor open until the commit. No link inside the folder is followed, now or
 * later.
 * @param folder_fd, folder Both borrowed for the call.
 */
struct error *staged_file_open(struct staged_file *file, int folder_fd, const char *folder, mode_t mode);

/** The same, in the folder of @p path. */
struct error *staged_file_open_beside(struct staged_file *file, const char *path, mode_t mode);

/** Replaces whatever has that name in the draft's folder. The descriptor stays open. */
struct error *staged_file_commit(struct staged_file *file, const char *name);

/** Removes a draft that was not committed. Accepts all zeroes. */
void staged_file_deinit(struct staged_file *file);

#define AUTO_STAGED_FILE(name) CLEANUP(staged_file_deinit) struct staged_file name = { 0 }

/** A file with no name, for reading and writing. A NULL @p folder is the one for temporary files. */
struct error *scratch_file_open(const char *folder, int *fd_out);
