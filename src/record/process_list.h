/* The processes that can be profiled, as /proc and their mapped files tell. No process's memory is read. */
#pragma once

#include "base/json.h"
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

/** @p listed begins as zeroes. @return False if the process has no program, or may not be looked at. */
bool listed_process_read(struct listed_process *listed, pid_t pid);
void listed_process_deinit(struct listed_process *listed);

/** Into an open object. */
void listed_process_write_json(const struct listed_process *listed, struct json *json);

struct process_list {
	VEC(struct listed_process) processes; // By pid.
	size_t denied; // Those that we may not look at.
};

/** @param with_native Also those with neither a known runtime nor generated code. */
void process_list_read(struct process_list *list, bool with_native);
void process_list_deinit(struct process_list *list);
