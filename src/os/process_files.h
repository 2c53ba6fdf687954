/* The files as a process sees them and may read them, for any thread, and also after the process has gone. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct process_files;

/** Takes its own copies of the descriptors, of which the second may be -1. NULL if it cannot. */
struct process_files *process_files_create(pid_t pid, int root_fd, int mounts_fd);

/** Both accept NULL. */
struct process_files *process_files_hold(struct process_files *files);
void process_files_drop(struct process_files *files);

/** Never used again. */
uint64_t process_files_serial(const struct process_files *files);

/** Appends a regular file, which is opened with the process's user and groups. @return 0 or a negative errno.
 */
int process_files_read(const struct process_files *files, const char *path, size_t max_size,
		       struct buffer *out);
