/*
 * A folder with a recording for each period, within a limit on disk use. It is also the spool: a file's
 * name says whether it has yet to be pushed, so the queue outlives the process.
 */
#pragma once

#include <stdint.h>

#include "record/writer_thread.h"

enum { ROTATION_MIN_BYTES = 256 << 10 };

struct rotation_options {
	const char *folder;
	uint64_t max_bytes;
	bool spools; // New recordings wait to be pushed.
	say_fn *say;
};

struct rotation_totals {
	uint64_t written, deleted;
	uint64_t sent, dropped, waiting;
};

struct rotation;

/** Makes the folder if need be, locks it, and takes over the recordings that an earlier run left there. */
struct error *rotation_open(const struct rotation_options *options, struct rotation **rotation_out);
void rotation_destroy(struct rotation *rotation);
DEFINE_SCOPED(rotation);

struct recording_output *rotation_output(struct rotation *rotation);
struct rotation_totals rotation_totals(struct rotation *rotation);

/* The rest is for one other thread, which works off the spool. */

/** A wakeup that is signalled when a recording joins the spool. */
int rotation_news_fd(const struct rotation *rotation);

struct rotation_loan {
	int fd; // Or a negative errno.
	char *name;
};

/** Opens the oldest unsent recording, if there is one. It stays readable even if the limit removes it. */
bool rotation_lend(struct rotation *rotation, struct rotation_loan *loan_out);

enum loan_outcome { LOAN_SENT, LOAN_RETRY, LOAN_DROPPED };

/** Ends the loan. @param reason Why it was dropped. */
void rotation_return(struct rotation *rotation, struct rotation_loan *loan, enum loan_outcome outcome,
		     const char *reason);
