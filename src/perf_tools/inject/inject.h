/*
 * Gives perf the names of generated code: copies a perf.data, adding mapping records that point into ELF
 * files of that code.
 *
 * Records go out in batches. While a batch gathers in the spool, the converter follows it and the claims come
 * in. Then the new code is packed, the mappings are planned, and both go out among the records. A file is
 * one batch; only a pipe that leads to a pipe has more.
 */
#pragma once

#include "convert/perf_playback.h"
#include "perf_tools/inject/elf_files.h"

struct inject_options {
	struct perf_playback_options input;
	int output_fd;
	const char *output_name; // For messages.
	bool piped; // Write the pipe form.
	const char *elf_folder;
	bool cache_files; // Put them in input.build_cache too.

	void (*on_elf_file)(const struct packed_elf *elf); // May be NULL.
};

struct inject_totals {
	uint64_t functions, files, unwound_samples;
};

struct error *inject_run(const struct inject_options *options, struct inject_totals *totals_out);
