/* A text file in which a launched process lists its code, because our environment asked it to. */
#pragma once

#include "runtime/common/tail_file.h"

struct launch_log {
	struct target *target;
	char *path; // From xmalloc. The file need not exist yet.
	struct tail_file file;
	bool refused;
};

/** Takes @p path over. */
struct launch_log launch_log_begin(struct target *target, char *path);

/** Shows @p visit each new whole line, without its newline. The visitor may cut it up. */
void launch_log_read(struct launch_log *log, void (*visit)(struct launch_log *log, char *line));

/** Claims the range of @p code from when the current line was seen. */
void launch_log_claim(struct launch_log *log, struct code *code);

/** Removes the file too. */
void launch_log_deinit(struct launch_log *log);
