/* The innermost cgroup that holds all of some processes, in the hierarchy that perf events follow. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* It begins with no name, and -1. */
struct enclosing_cgroup {
	char *name; // As in /proc/PID/cgroup. It is empty if no cgroup that can be opened here holds them.
	int fd; // Of its folder, or -1 without a name.
};

/** Widens it to hold @p pid too, unless that has ended. @return Whether it has changed. */
bool enclosing_cgroup_add(struct enclosing_cgroup *cgroup, pid_t pid);

/** From now on it stands for the whole host. */
void enclosing_cgroup_give_up(struct enclosing_cgroup *cgroup);
void enclosing_cgroup_deinit(struct enclosing_cgroup *cgroup);
