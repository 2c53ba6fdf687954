/* Records that wait on disk until the ELF files and the mappings that must come before them are known. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "perf_tools/inject/patch_records.h"

struct spool {
	FILE *file;
	char *buffer;
	const char *folder; // For messages.
	uint64_t count;
};

struct spooled {
	uint64_t time_ns, size;
	struct address_range new_part; // Of a mapping record that repeats others; else all zeroes.
};

struct error *spool_open(struct spool *spool, const char *folder);
void spool_deinit(struct spool *spool);

/** A failure shows when the spool is drained. */
void spool_put(struct spool *spool, const struct spooled *entry, const void *record);

/** Shows @p visit each record in turn, which it may change, and leaves the spool empty. */
struct error *spool_drain(struct spool *spool,
			  void (*visit)(void *context, const struct spooled *entry,
					struct perf_event_header *record),
			  void *context);
