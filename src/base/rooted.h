/* Opens files whose paths an untrusted process chose. */
#pragma once

/**
 * Opens a regular file for reading, with @p root_fd as "/" (-1 for our own). No link leads out of that
 * root, and a FIFO or a device is never opened.
 * @return The descriptor, or a negative errno.
 */
int rooted_open(int root_fd, const char *path);
