/*
 * Appending to the jitdump from many threads, without a lock or a system call.
 *
 * The file is mapped, and kept a little longer than its records with zeroes. A writer takes the next stretch
 * by swapping the zero at its start for the header of a CLOSE record that covers the stretch. It fills the
 * stretch with records, and stores the header of the first one last. So whenever the process dies, the file
 * is a chain of whole records and of stretches that readers step over. The file itself is all that writers
 * share, which lets separate copies of the library use it together.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "dump_file.h"

enum { DUMP_ALIGNMENT = 8 };

struct dump {
	struct descriptor file;
	uint32_t pid;
	uint8_t *base; // NULL until it is open.
	uint64_t max_size; // That of the mapping too.
	_Atomic uint64_t size; // The file is at least this long.
	pthread_mutex_t growing;
	char path[PATH_MAX]; // Also keeps the busy cache line of the next member away from those above.
	_Atomic uint64_t tail; // Where to begin looking for the first free byte.
};

/* The first eight bytes of a record, which change as one. */
union record_head {
	struct {
		uint32_t type, size;
	};
	uint64_t word;
};

struct stretch {
	uint8_t *bytes; // Zeroes, after the first head.
	uint64_t offset;
	uint64_t time_ns; // Never less than that of a stretch before it.
};

int jitsight_dump_open(struct dump *dump, const char *directory, uint64_t max_size);

/** The last writer to close the file cuts the zeroes off. */
void jitsight_dump_close(struct dump *dump);

/** Lets go without touching the file, as a forked child must. */
void jitsight_dump_abandon(struct dump *dump);

/** @param size A multiple of DUMP_ALIGNMENT. @param spare Fail unless this much room will be left. */
int jitsight_dump_reserve(struct dump *dump, uint32_t size, uint32_t spare, struct stretch *stretch_out);

static inline void stretch_commit(const struct stretch *stretch, union record_head first)
{
	atomic_store_explicit((_Atomic uint64_t *)stretch->bytes, first.word, memory_order_release);
}
