/*
 * One recording in memory, as it was stored. Its strings are printable. Entries are indexed by their
 * numbers; index 0, and any entry that damage cost, is all zeroes. Every reference is in range.
 */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "base/label.h"
#include "base/witness.h"
#include "code/code_map.h"
#include "code/script.h"
#include "recording/chunk.h"
#include "recording/tables.h"
#include "source/event.h"

struct stored_rows {
	size_t first, count;
};

struct stored_code {
	struct code *code;
	struct call_targets calls;
	bool is_claimed;
	bool is_packed; // Its positions are in these rows of the recording's tables; see positions.h.
	struct stored_rows sites, spans;
};

struct stored_claim {
	uint32_t process, code;
	struct claim claim; // Borrows its code.
};

struct stored_witness {
	bool present;
	uint8_t bytes[WITNESS_SIZE];
};

struct stored_stream {
	uint32_t number;
	struct stream stream;
};

/* A process or a thread. A later entry with the same number replaces it. */
struct stored_task {
	uint32_t number, process;
	pid_t id;
	const char *name, *container;
};

struct stored_remark {
	uint64_t value; // A note's level, or what to add to a counter.
	const char *text;
	const struct script *script; // Whose source map a note is about, or NULL.
};

struct stored_line {
	const char *file;
	uint32_t line;
	const char *text; // As it was written, so not printable.
};

struct recording {
	bool only_names; // Of code, keep only what it takes to name a frame.
	struct run_info run;
	uint64_t end_ns; // 0 if the recorder did not end it.
	uint64_t damage_count;
	bool claims_missing; // Damage cost some, so the time of a sample no longer proves its name.
	bool too_deep; // A stack was, so the tables are incomplete.
	struct code *lost_code; // Stands in a claim whose code is missing.

	VEC(const char *) strings;
	VEC(struct labels) label_sets;
	VEC(struct script *) scripts;
	VEC(struct function *) functions;
	VEC(struct stored_code) codes;
	VEC(struct stored_witness) witnesses;
	struct packed_table frames;
	struct packed_tree stacks;

	// These are plain lists.
	VEC(struct stored_claim) claims;
	struct packed_table samples, sites, spans;
	VEC(struct stored_marker) markers;
	VEC(struct stored_stream) streams;
	VEC(struct stored_task) processes, threads;
	VEC(struct stored_remark) notes, counters;
	VEC(struct stored_line) source_lines;

	struct intern_table texts;
	uint64_t claims_seen, missing_entries;
	struct packed_table depth_offsets; // For each branch of the stacks: a number less its depth.
};

struct recording *recording_create(void);
void recording_destroy(struct recording *recording);
DEFINE_SCOPED(recording);

void recording_add_chunk(struct recording *recording, const struct chunk *chunk);

/**
 * Reads the recordings in @p fd, one after another, and shows each to @p visit, which may change it. Its
 * samples are in order by then. For @p only_names, see struct recording.
 */
struct error *recording_read_all(int fd, const char *name, bool only_names,
				 void (*visit)(void *context, struct recording *recording), void *context);
