/*
 * A folder with a recording for each period, within a limit on disk use. It is also the spool: a file's
 * name says whether it has yet to be pushed, so the queue outlives the process.
 */
#pragma once

#include <stdint.h>

#include "record/writer_thread.h"

enum { ARCHIVE_MIN_BYTES = 256 << 10 };

/** Tells the user of something that does not end the run. Any thread may call it. */
typedef void say_fn(const char *format, ...) PRINTF(1, 2);

struct archive_options {
	const char *folder;
	uint64_t max_bytes;
	bool spools; // New recordings wait to be pushed.
	say_fn *say;
};

struct archive_totals {
	uint64_t written, deleted;
	uint64_t sent, dropped, waiting;
};

struct archive;

/** Makes the folder if need be, locks it, and takes over the recordings that an earlier run left there. */
struct error *archive_open(const struct archive_options *options, struct archive **archive_out);
void archive_destroy(struct archive *archive);
DEFINE_SCOPED(archive);

struct recording_output *archive_output(struct archive *archive);
struct archive_totals archive_totals(struct archive *archive);

/* The rest is for one other thread, which works off the spool. */

/** A wakeup that is signalled when a recording joins the spool. */
int archive_news_fd(const struct archive *archive);

struct archive_loan {
	int fd; // Or a negative errno.
	char *name;
};

/** Opens the oldest unsent recording, if there is one. It stays readable even if the limit removes it. */
bool archive_lend(struct archive *archive, struct archive_loan *loan_out);

enum loan_outcome { LOAN_SENT, LOAN_RETRY, LOAN_DROPPED };

/** Ends the loan. @param reason Why it was dropped. */
void archive_return(struct archive *archive, struct archive_loan *loan, enum loan_outcome outcome,
		    const char *reason);
