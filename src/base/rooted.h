/* Opens files whose paths an untrusted process chose. */
#pragma once

/**
 * Opens a regular file for reading, with @p root_fd as "/" (-1 for our own). No link leads out of that
 * root, and a FIFO, a device or a file of /proc or /sys is never opened.
 * @return The descriptor, or a negative errno.
 */
int rooted_open(int root_fd, const char *path);

/** A descriptor that serves only as the folder of calls like openat, or a negative errno. */
int rooted_open_folder(int root_fd, const char *path);

/** Connects to a stream socket, without waiting now or later. @return The descriptor, or a negative errno. */
int rooted_connect(int root_fd, const char *path);

/** Removes the entry @p name, which has no slash, from @p folder, if it can. */
void rooted_unlink(int root_fd, const char *folder, const char *name);
