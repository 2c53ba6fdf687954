/* Requests to end a run, and the wait for a launched command that follows them. */
#pragma once

#include "record/child.h"

struct shutdown {
	atomic_bool asked;
	atomic_bool signalled_again; // Which ends the wait.
	atomic_int signal_number; // The first, or 0.
	uint64_t signal_ns;
	say_fn *say; // May be NULL.
};

/** For a signal handler too. @p signal_number is 0 if no signal asks. @return Whether it is the first
 * request. */
bool shutdown_ask(struct shutdown *shutdown, int signal_number);

/** For a run that has failed, which its command must not suffer for: waits until it ends, or is due to. */
void shutdown_outlive_failure(struct shutdown *shutdown, struct child *child, const struct error *failure,
			      uint64_t due_ns);

/** Sends SIGTERM unless a signal has been passed on, and waits. It never forces the command to end. */
void shutdown_end_command(struct shutdown *shutdown, struct child *child);
