/* Where `record` writes: a recording, a stream, or a recording that becomes an export at the end. */
#pragma once

#include "export/exporter.h"
#include "record/writer_thread.h"

struct destination {
	struct recording_output output;
	const char *path;
	const struct exporter *exporter; // If the path's suffix names a format.
	int fd;
	int readable_fd; // The same bytes, to read back at the end; -1 if there is no room for them.
	char *temporary_path; // Until the run has started.
};

/** Touches nothing that is at @p path. */
struct error *destination_open(const char *path, struct destination *to);

/** The run has started: puts the file in its place, and keeps what was there as PATH.old. */
struct error *destination_commit(struct destination *to);

/** Reads the recording back, and exports it if that was asked for. The profile is NULL if it was not kept. */
struct error *destination_finish(struct destination *to, struct profile **profile_out);
void destination_deinit(struct destination *to);
