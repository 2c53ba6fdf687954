/* Every thread of a process, with its state, its stack and the lock that it waits for. */
#pragma once

#include "base/json.h"
#include "profile/frame_filter.h"
#include "record/process_list.h"
#include "view/page.h"

#define DUMP_NOBODY SIZE_MAX

/* In the order in which they are shown. */
enum dumped_state {
	DUMPED_RUNNING, // Or queueing for a CPU.
	DUMPED_BLOCKED, // On a lock.
	DUMPED_UNINTERRUPTIBLE,
	DUMPED_STOPPED, // By a signal or a debugger.
	DUMPED_WAITING,
	DUMPED_STATE_COUNT,
};

struct dumped_thread {
	char *name; // Printable, as are those of the lock and its holder.
	pid_t tid; // Of a virtual thread, that of its carrier, or 0.
	pid_t own_tid; // The same in its pid namespace.
	uint64_t virtual_id; // The runtime's; 0 for a thread of the kernel.
	enum dumped_state state;

	struct lock_wait lock; // Its name is NULL if the thread waits for none.
	size_t holder; // An index of the threads, or DUMP_NOBODY.
	const char *held_lock; // The name of one that it holds and another thread waits for, or NULL.
	bool is_deadlocked;

	uint32_t stack; // In the profile.
	enum origin origin; // Of the frame that matters most. Unnamed generated code counts as a dependency.
	char *kernel_stack; // As /proc gave it, or NULL.
};

/* Indexes of threads, each of which waits for the next, and the last for the first. */
struct deadlock {
	size_t *items;
	size_t count, capacity;
};

struct thread_dump {
	struct listed_process process;
	uint64_t wall_ns;
	enum frame_choice frames;
	VEC(struct dumped_thread) threads;
	VEC(struct deadlock) deadlocks;
	struct profile *profile; // Its notes say what is missing, and why.
};

struct thread_dump_options {
	enum frame_choice frames; // For the threads that have such frames.
	bool read_only;
	struct source_mapper *mapper;
};

/** @p dump begins as zeroes. */
struct error *thread_dump_take(struct thread_dump *dump, pid_t pid,
			       const struct thread_dump_options *options);
void thread_dump_deinit(struct thread_dump *dump);

const char *dumped_state_name(enum dumped_state state);

/** What people and scripts know it by: the kernel's id, or else the runtime's. */
static inline uint64_t dumped_thread_id(const struct dumped_thread *thread)
{
	return thread->virtual_id ?: (uint64_t)thread->tid;
}

/** Threads with equal stacks, states and locks are shown together. */
void thread_dump_write_page(const struct thread_dump *dump, struct page *page);

/** Into an open object. */
void thread_dump_write_json(const struct thread_dump *dump, struct json *json);
