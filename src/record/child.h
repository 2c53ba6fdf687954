/* A command that jitsight launches. It waits before its exec, so that it is sampled from its first
 * instruction. */
#pragma once

#include "runtime/runtime.h"

struct child {
	pid_t pid; // 0 if there is none, or once it has been reaped.
	int gate_fd; // -1 once it has been released.
	int wait_status;
};

/** @param stdout_fd Where its standard output goes. */
struct error *child_fork(const struct launch_setup *setup, int stdout_fd, struct child *child_out);

/** Lets it exec, and fails if it cannot. */
struct error *child_release(struct child *child, const char *program);

/** Reaps it if it has ended. */
bool child_has_ended(struct child *child);

/** A child that was never released ends; one that was is left alone. */
void child_deinit(struct child *child);
