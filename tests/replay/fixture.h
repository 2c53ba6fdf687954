/*
 * A fixture is one zstd frame of records, each a kind and then varints. "Bytes" are a size and that many.
 *
 * The target stood still while each batch was handled, so one time and one state of memory serve the whole
 * batch. A replay therefore does not depend on the order of a reader's reads, or on how often it makes them.
 */
#pragma once

#include "base/buffer.h"

/* Above any real pid, so that no file of a real process is taken for the target's. */
enum { FIXTURE_PID = 4999999 };

enum fixture_record {
	FIXTURE_MACHINE, // Its ELF number. This comes first.
	FIXTURE_FILE, // Size, path. It is all zeroes but for what follows.
	FIXTURE_FILE_BYTES, // Offset, bytes.
	FIXTURE_BATCH, // Time.
	FIXTURE_MEMORY, // Address, bytes: those that were read in this batch, and are new or have changed.
	FIXTURE_UNMAPPED, // Address, size.
	FIXTURE_MMAP, // Time, start, size, file offset, path.
	FIXTURE_ATTACH, // Time.

	// Time, tid, period, whether it was captured, a mask of registers and their values, the stack copy's
	// size and whether it is cut; then a count of the words that were read, each as an offset and a
	// value.
	FIXTURE_SAMPLE,
	FIXTURE_UNMOUNTED, // Time. The virtual threads that are on no carrier are sampled.
};

#define FIXTURE_PUT(out, ...) \
	fixture_put_numbers(out, (uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static inline void fixture_put_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_varint(out, numbers[i]);
}

static inline void fixture_put_path(struct buffer *out, const char *path)
{
	buffer_put(out, path, strlen(path) + 1);
}
