/* One look at one thread, which gives a sample if the thread is waiting for a lock. */
#pragma once

#include "source/lock_wait.h"
#include "source/ptrace/handoff.h"

/* Time in a wait whose stack could not be copied. It goes to the next sample at that place. */
struct carried_wait {
	uint64_t place, weight, since_ns;
	char *name; // As in a lock_wait.
};

struct looked_thread {
	pid_t pid, tid;
	int tasks_fd; // Borrowed.
	int usage_fd; // Kept open unless descriptors are scarce; then -1.
	struct task_usage usage;
	bool has_virtual_threads; // Its process has.

	// This holds until the thread runs again.
	struct known_wait {
		bool is_blocked;
		struct regs regs;
		struct futex_call futex;
		enum lock_verdict verdict;
		bool has_stack; // The sink has.
		uint64_t repeats;
		unsigned captured_needs; // For that: bits of enum capture_need.
	} known;

	VEC(struct carried_wait) carried; // Oldest first.
};

/* What all looks share. */
struct lock_looks {
	struct handoff *handoff;
	struct capturer *capturer;
	uint32_t stream, stack_size;
	uint8_t stack[MAX_STACK_COPY];
};

enum look_result { LOOK_GONE, LOOK_UNREADABLE, LOOK_HAS_RUN, LOOK_STOOD_STILL };

/** @param weight The time that the look stands for. */
enum look_result lock_look(struct lock_looks *looks, struct looked_thread *thread, uint64_t weight);

/** Has the sink look at the virtual threads of a process that are on no carrier. */
void lock_look_unmounted(struct lock_looks *looks, pid_t pid, uint64_t weight);

/** Gives what the thread still carries to the sink, as samples without stacks. */
void lock_look_deinit(struct lock_looks *looks, struct looked_thread *thread);
