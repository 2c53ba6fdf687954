/* Goes through a jitdump or a perf map as a profiler would, and finds what its producer got wrong. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "format/jitdump.h"

enum flaw_kind {
#define FLAW(name, severity, text) FLAW_##name,
#include "perf_tools/inspect/flaws.def"
#undef FLAW
	FLAW_KIND_COUNT,
};

enum flaw_severity {
	SEVERITY_PROBLEM, // A profile loses names, lines, times or code.
	SEVERITY_NOTE, // Profilers cope with it.
};

extern const struct flaw_description {
	const char *key;
	enum flaw_severity severity;
	const char *text; // What is wrong, and after a semicolon what to do.
} flaw_descriptions[FLAW_KIND_COUNT];

/* A record of a jitdump, or a line of a map. */
struct inspected_entry {
	const char *kind; // "load", "move" ...
	uint64_t position; // The offset of a record; the number of a line.
	uint64_t stamp, address, size;
	const char *name; // Untrusted, or "".
};

struct inspection {
	// Set by the caller. The visitor may be NULL.
	void (*visit)(void *context, const struct inspected_entry *entry);
	void *context;

	bool is_jitdump, big_endian;
	struct jitdump_header header;
	uint64_t bytes, unparsed_bytes, code_bytes;
	uint64_t loads, moves, debug_infos, closes, unwinding_infos, unknown_records;
	struct flaw {
		uint64_t count, first_position;
	} flaws[FLAW_KIND_COUNT];
};

/** @param name The path, which is checked too; or something else to call the input. */
struct error *inspect_file(int fd, const char *name, struct inspection *inspection);

/* What the checkers of the two formats share. */

struct inspected_range {
	uint64_t start, end, position;
};

struct inspected_input {
	int fd, read_errno;
	struct buffer bytes;
	struct cursor left; // Within those bytes.
	struct inspection *inspection;
	VEC(struct inspected_range) ranges;
};

/** Adds to input->left. @return False at the end. */
bool inspected_input_refill(struct inspected_input *input);
void inspection_flag(struct inspection *inspection, enum flaw_kind kind, uint64_t position);
void inspection_visit(struct inspection *inspection, const struct inspected_entry *entry);
void inspect_load(struct inspected_input *input, const struct inspected_entry *entry);
void inspect_jitdump(struct inspected_input *input, const char *name);
