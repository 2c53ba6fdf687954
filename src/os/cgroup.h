/* Control groups as targets, and as the place where container engines leave their names. */
#pragma once

#include "base/error.h"
#include "os/proc.h"

/**
 * Opens the folder of a cgroup.
 * @param path That folder, or the name that /proc/PID/cgroup gives it. NULL is the root of our cgroup
 * namespace.
 */
struct error *cgroup_open(const char *path, int *fd_out);
bool cgroup_exists(int fd);

/** The name of a thread's cgroup for cgroup_open, to be freed. It is empty if that is outside our namespace.
 */
char *cgroup_of(pid_t tid);

/** Appends the processes of the cgroup and of all below it, except those that have no pid here. */
void cgroup_list_processes(int fd, struct pid_list *pids);

/** Whether a pids.max that can be seen from here forbids the process another thread. */
bool cgroup_is_full(pid_t pid);

/**
 * Where the hierarchy that perf events follow is mounted, for the caller to free, or NULL. A mount that
 * reaches above our cgroup namespace does not count.
 * @param mountinfo, cgroups The texts of those files of /proc/self.
 */
char *cgroup_find_mount(const char *mountinfo, const char *cgroups);

/** The id or name of the innermost container in the text of /proc/PID/cgroup, to be freed, or NULL. */
char *cgroup_find_container(const char *cgroups);
bool is_container_id(const char *text);
