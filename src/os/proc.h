/* What /proc says about a process. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "os/mmap_event.h"

struct pid_list {
	pid_t *items;
	size_t count, capacity;
};

/** Replaces the list's contents. It is empty if the process has gone. */
void proc_list_threads(pid_t pid, struct pid_list *tids_out);

size_t proc_count_threads(pid_t pid);

void proc_list_processes(struct pid_list *pids_out);

/** Appends the descendants of @p family that were born since the pid @p first was given out. */
void proc_add_new_children(struct pid_list *family, pid_t first);

/** The pid that was last given out, or 0. */
pid_t proc_newest_pid(void);

/** Whether @p pid was given out from @p first up to @p newest, counting round if pids have wrapped. */
bool proc_pid_is_between(pid_t pid, pid_t first, pid_t newest);

struct proc_status {
	pid_t tgid, parent;
	pid_t own_pid, own_tid; // In its innermost pid namespace.
	uid_t uid; // Effective.
	gid_t gid; // Likewise.
	char state;
	uint64_t ignored_signals, caught_signals, pending_signals; // Bit 0 is signal 1.
};

bool proc_read_status(pid_t pid, struct proc_status *status_out);

/** 0 if it has gone, or has none in our pid namespace. */
pid_t proc_parent(pid_t pid);

/** Whether the two have one executable. If that may not be seen, whether they have one name. */
bool proc_runs_same_file(pid_t pid, pid_t other);

/** A zombie does. It is cheap enough to poll. */
bool proc_exists(pid_t pid);

/** A zombie is not, unless only its first thread has exited. */
bool proc_is_running(pid_t pid);

/** The id under which /proc shows its memory: @p pid, unless its first thread has exited before the others.
 */
pid_t proc_living_thread(pid_t pid);

/** The running process that a user's @p id names, or of which it names a thread. */
struct error *proc_find_process(pid_t id, pid_t *pid_out);

/** When it began, in clock ticks since boot, or 0. */
uint64_t proc_start_ticks(pid_t pid);

/** When it began, since the epoch and to a clock tick, or 0. */
uint64_t proc_start_wall_ns(pid_t pid);

/** The kernel's name for a thread, for the caller to free, or NULL. */
char *proc_thread_name(pid_t pid, pid_t tid);

/** Its arguments joined by spaces, for the caller to free, or NULL. */
char *proc_command_line(pid_t pid);

/**
 * Finds a file that it has open, and whose path fits the shell pattern.
 * @param number_out Its descriptor in that process; may be NULL.
 * @return The path, for the caller to free, or NULL.
 */
char *proc_find_open_file(pid_t pid, const char *pattern, int *number_out);

/** Appends a file of /proc/PID whole. */
bool proc_read_file(pid_t pid, const char *name, struct buffer *out);

/** Shows @p visit every mapping, by address. @return False if they cannot be read. */
bool proc_visit_mappings(pid_t pid,
			 void (*visit)(void *context, const struct mmap_event *mapping, bool executable),
			 void *context);
