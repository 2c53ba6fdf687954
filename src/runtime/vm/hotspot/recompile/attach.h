/*
 * A client of the JVM's attach mechanism. These calls block and change the caller's user, so they are for a
 * process that exists for nothing else.
 */
#pragma once

#include "base/error.h"
#include "os/proc.h"

struct hotspot_attach {
	pid_t pid;
	struct proc_status status;
	uint64_t program; // See task_program.
	int root_fd;

	// If the JVM has no socket: why SIGQUIT would not make it open one. NULL if it would.
	const char *signal_obstacle;
};

/** Makes the caller the JVM's user, whom alone every JVM trusts, and has the JVM listen if it does not yet.
 */
struct error *hotspot_attach_begin(const struct hotspot_attach *attach);

/** Loads the agent at @p path, as the JVM sees it. ERROR_NOT_FOUND if another path might do. */
struct error *hotspot_attach_load(const struct hotspot_attach *attach, const char *path, const char *options);

/** Switches between the caller's own user and the JVM's. */
bool hotspot_attach_act_as_jvm(const struct hotspot_attach *attach, bool as_jvm);
