/* The thread that names, compresses and writes, so that a slow file or disk does not hold up unwinding. */
#pragma once

#include "record/findings.h"

struct output_file {
	int fd;
	int copy_fd; // Gets the same bytes for as long as it takes them; or -1.
	const char *name; // For messages.
};

/* Where recordings go: one, or one for each period. After the first begin, calls come from another thread. */
struct recording_output {
	struct error *(*begin)(struct recording_output *output, struct output_file *file_out);

	/** The recording is whole. May be NULL. */
	struct error *(*end)(struct recording_output *output);
};

enum scribe_action { SCRIBE_ADD, SCRIBE_FLUSH, SCRIBE_NEXT_PERIOD, SCRIBE_END };

struct scribe;

/** Begins the first recording, and fails if it cannot be written. */
struct error *scribe_create(struct recording_output *output, const char *command, struct scribe **scribe_out);

/** Takes @p findings over, and then acts as of @p time_ns. Waits if the thread is far behind. */
void scribe_submit(struct scribe *scribe, struct findings *findings, enum scribe_action action,
		   uint64_t time_ns);
bool scribe_has_failed(const struct scribe *scribe);

/** Waits for all that was submitted, and frees the scribe. @return Its first failure. */
struct error *scribe_finish(struct scribe *scribe);
