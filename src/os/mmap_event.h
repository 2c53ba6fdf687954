/* A mapping, as the kernel tells of it in a perf record or in /proc. */
#pragma once

#include <stdint.h>

enum { MMAP_BUILD_ID_SIZE = 20 };

/* An executable mapping, or a change of protection that made or left one executable. */
struct mmap_event {
	uint64_t start, size, file_offset;
	uint64_t device, inode, generation; // Each 0 if unknown.
	const char *path;
	uint8_t build_id[MMAP_BUILD_ID_SIZE], build_id_size; // A record may have one in place of the inode.
};
