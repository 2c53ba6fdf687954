/* What people call a process: by its main class, jar, script or module, by its title, or by its program. */
#pragma once

#include "os/command_line.h"
#include "os/proc.h"

struct process_name {
	char *name; // A file is without its folder.
	char *command; // Its arguments from the main one on, joined by spaces.

	struct buffer arguments; // Each with a NUL after it.
	struct main_argument main;
	bool is_title; // It has written a phrase over its arguments, as in "gunicorn: worker [shop]".
};

/** False for a kernel thread, and for a process that has exited. */
bool process_name_read(struct process_name *name, pid_t pid);
void process_name_deinit(struct process_name *name);

/**
 * The processes that go by @p wanted, less those that descend from one of them and run its executable, as a
 * server's workers do. We are never among them, nor is what started us unless its main argument fits.
 */
void process_name_search(const char *wanted, struct pid_list *pids_out);
