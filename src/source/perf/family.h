/*
 * The targets and their descendants. Events that are opened for each CPU tell of other processes too, and
 * this keeps those out. It follows the forks in time order, so it is sure only once an event is delivered.
 * Samples are large, and are dropped sooner: in the kernel if BPF can be used, or else in their ring.
 */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "os/proc.h"
#include "source/bpf/sample_filter.h"
#include "source/event.h"

/* In each map, the value is when the task was found to have gone, or 0. */
struct family {
	bool meets_strangers;
	struct sample_filter *kernel_filter; // Owned. May be NULL.
	struct map ended_threads; // A CPU's events go on after a thread's exit.

	pthread_mutex_t lock; // For other threads than the main one to read these.
	struct map members, strangers; // By pid.
};

void family_init(struct family *family);
void family_deinit(struct family *family);

/** @return Whether it is new. */
bool family_add(struct family *family, pid_t pid);

/** The members that exist, for the caller to free. */
struct pid_list family_list(const struct family *family);

/** Call for each event, in time order. @return Whether the sink should have it. */
bool family_admits(struct family *family, const struct event *event);

/**
 * For a sample that is still in its ring. Any thread may call it.
 * @param may_capture Cleared unless it is surely of a member.
 * @return False if it is to be dropped there.
 */
bool family_screen(struct family *family, const struct event *event, bool *may_capture);

/** Forgets tasks that have gone, once all their events have come. All up to @p given_until_ns have. */
void family_prune(struct family *family, uint64_t given_until_ns);
