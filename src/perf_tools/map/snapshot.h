/* The code that a running process has now, written down for other tools. */
#pragma once

#include "convert/converter.h"
#include "perf_tools/code_list.h"

enum snapshot_form {
	SNAPSHOT_MAP,
	SNAPSHOT_UNFOLDED_MAP, // A line for each stretch of inlined code: "outer->inner".
	SNAPSHOT_JITDUMP,
};

struct snapshot {
	struct converter *converter;
	const struct process *process;
	uint64_t time_ns;
	struct code_list codes; // By address.
};

/** Only reads the target, but wakes a dormant libjitsight. */
struct error *snapshot_take(struct snapshot *snapshot, pid_t pid);
void snapshot_deinit(struct snapshot *snapshot);

void snapshot_encode(const struct snapshot *snapshot, enum snapshot_form form, struct buffer *out);

/**
 * Puts @p contents where profilers look: in the target's /tmp, under its own pid, and owned by its user.
 * @param path_out The path as the target sees it, for the caller to free.
 */
struct error *snapshot_install(const struct snapshot *snapshot, enum snapshot_form form,
			       const struct buffer *contents, char **path_out);
