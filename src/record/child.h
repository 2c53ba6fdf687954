/*
 * A command that jitsight launches, and that must fare as it would alone. It waits before its exec, so that
 * it is sampled from its first instruction.
 */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "runtime/runtime.h"

/* What an exec keeps of a process's handling of signals. */
struct signal_settings {
	sigset_t ignored, blocked;
};

struct signal_settings signal_settings_now(void);

struct child {
	_Atomic pid_t pid; // 0 if there is none, or once it has been reaped.
	int gate_fd; // -1 once it has been released.
	int wait_status;
	struct signal_settings signals; // Those that it began with.
	atomic_uint end_requests; // A bit for each of SIGHUP, SIGINT and SIGTERM that it was sent.
};

/** @param stdout_fd Where its standard output goes. */
struct error *child_fork(const struct launch_setup *setup, const struct signal_settings *signals,
			 int stdout_fd, struct child *child_out);

/** Lets it exec, and fails if it cannot. */
struct error *child_release(struct child *child, const char *program);

/** Gives it a signal that we got, unless it has had that one too. For a signal handler. */
void child_pass_signal(struct child *child, const siginfo_t *info);
void child_terminate(struct child *child);

/** As pid 1 of a container we inherit the command's orphans, and nobody else would reap them. */
void child_reap_orphans(const struct child *child);

/** Reaps it if it has ended. Call it only while no thread of ours may be tracing it. */
bool child_has_ended(struct child *child);

/** As a shell gives it, except that to die of a request to end is no failure. */
int child_exit_status(const struct child *child);

/** A child that was never released ends; one that was is left alone. */
void child_deinit(struct child *child);
