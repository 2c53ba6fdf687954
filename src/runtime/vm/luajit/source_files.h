/* The sources of a process's chunks, as far as they can be had. */
#pragma once

#include "os/process_files.h"
#include "process/process.h"
#include "runtime/vm/luajit/functions.h"
#include "runtime/vm/luajit/source.h"

struct lua_source_files {
	const struct process *process;
	struct process_files *files;
	char *folders[2]; // What a relative path may be from: where it is, and where it was started. Or NULL.
	struct cache by_path, by_chunk;
	VEC(struct lua_source_file *) watched; // Those that were written after the process began.
	size_t definition_count;
	uint64_t checked_epoch;
};

void lua_source_files_init(struct lua_source_files *sources, const struct process *process);
void lua_source_files_deinit(struct lua_source_files *sources);

/** Forgets the strings and the deleted files that have not been asked for in a while. */
void lua_source_files_expire(struct lua_source_files *sources, uint64_t now_ns);

/**
 * A program that rewrites a file and loads it again may give another name to a function of the same shape.
 * @return Whether a file has changed, so that the names that came from it no longer hold.
 */
bool lua_source_files_check(struct lua_source_files *sources);

/* Valid until the next call. */
struct lua_found_source {
	const struct lua_definition *definition; // NULL if no source has the function.
	const char *path; // NULL if there is no such file.
};

/** For a function that was sampled at @p time_ns. */
struct lua_found_source lua_source_files_find(struct lua_source_files *sources,
					      const struct lua_function *function, uint64_t time_ns);
