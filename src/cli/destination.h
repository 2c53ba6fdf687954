/* Where `record` writes: a recording, a stream, or a recording that becomes an export at the end. */
#pragma once

#include "base/staged_file.h"
#include "export/exporter.h"
#include "record/writer_thread.h"

struct destination {
	struct recording_output output;
	const char *path;
	const struct exporter *exporter; // If the path's suffix names a format.
	char *recording_path; // Not the same for an export, and NULL for a stream.
	struct staged_file draft; // Until the run has started.
	int stream_fd; // A pipe or a device, which gets the recording in place of a file; or -1.
	int fd; // The file. For a stream, a copy to read back at the end, or -1 if there is no room for one.
	size_t warm_up_samples; // That destination_finish has left out of the profile.
};

/** Touches nothing that is at @p path. */
struct error *destination_open(const char *path, struct destination *to);

/** The run has started: puts the file in its place, and keeps what was there as PATH.old. */
struct error *destination_commit(struct destination *to);

/** Takes @p failure over. For an export, adds where the recording lies. */
struct error *destination_explain(const struct destination *to, struct error *failure);

/** Reads the recording back, and exports it if that was asked for. The profile is NULL if it was not kept. */
struct error *destination_finish(struct destination *to, struct profile **profile_out);
void destination_deinit(struct destination *to);
