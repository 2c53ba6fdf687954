/*
 * Watches what is asked of each ELF file, and makes a file that gives the same answers and holds nothing
 * else: the headers, the bytes that were read, the symbols that were found, and the unwind data that was
 * used.
 */
#pragma once

#include "base/buffer.h"

/** Appends the fixture's records for the file that is open as @p fd, and is mapped under that path. */
void elf_excerpt_put(struct buffer *out, const char *path, int fd);
