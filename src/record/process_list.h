/* The processes that can be profiled, as /proc and their mapped files tell. No process's memory is read. */
#pragma once

#include "os/process_name.h"
#include "runtime/runtime.h"

#define RUNTIME_NATIVE "native"

struct listed_process {
	pid_t pid, parent;
	uid_t uid;
	char *container; // Or NULL.
	struct runtime_release runtime;
	struct process_name name;
};

struct process_list {
	VEC(struct listed_process) processes; // By pid.
	size_t denied; // Those that we may not look at.
};

/** @param with_native Also those with neither a known runtime nor generated code. */
void process_list_read(struct process_list *list, bool with_native);
void process_list_deinit(struct process_list *list);
