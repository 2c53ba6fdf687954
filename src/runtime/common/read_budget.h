/*
 * How much time and memory a file that a live target writes may cost. One thread serves all processes,
 * so a flood from one of them must not starve the rest.
 */
#pragma once

#include "runtime/runtime.h"

struct read_budget {
	struct target *target;
	uint64_t busy_since_cpu_ns; // 0 unless the caller is parsing what was read.
	uint64_t paid_at_ns; // When the time used so far will have been earned back.
	bool behind;
};

/** Ask before each read. A refusal counts among the target's files_behind until the end is reached. */
bool read_budget_allows(struct read_budget *budget);

/** Call after each read. If it @p got_some, the time until the next question is charged. */
void read_budget_note_read(struct read_budget *budget, bool got_some);

/** What the user can do about a process that exceeds it. */
const char *read_budget_remedy(const struct target *target);
