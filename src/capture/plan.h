/*
 * What to capture of each process. The thread that unwinds finds that out and writes it here, and the
 * samplers' threads read it.
 */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "capture/frame_reader.h"
#include "capture/thread_plans.h"

/* Of a stack, from its pointer on. */
enum { CAPTURE_MAX_STACK = 8 << 20 };

/* All zeroes is an empty one. */
struct capture_plans {
	pthread_mutex_t lock; // For changing anything below, and for reading it on another thread.
	struct map by_pid;
	size_t wishes; // Readers and deep stacks, over all plans.
	uint64_t last_version;
	struct memory_source *saved_memory; // See read_cache_create.
	struct known_codes *known_codes; // NULL unless there are compact samples. For the unwinding thread.
};

struct published_reader {
	struct frame_reader *reader;
	uint64_t hash;
	uint32_t breakpoint; // If not 0, it is only for the hits of that.
};

struct capture_plan {
	struct capture_plans *plans;
	pid_t pid;
	bool has_own_pids; // It is in another pid namespace.
	bool is_interpreter;
	uint64_t program; // Of an interpreter: see task_program.
	uint64_t version; // See known_process.
	VEC(struct published_reader) readers;
	struct map deep_stacks; // By tid.
	struct thread_plans threads;
};

/** Takes the place of any that @p pid had. @param parent The plan that a fork inherits, or NULL. */
struct capture_plan *capture_plan_create(struct capture_plans *plans, pid_t pid, bool has_own_pids,
					 const struct capture_plan *parent);
void capture_plan_destroy(struct capture_plan *plan);
void capture_plan_mark_interpreter(struct capture_plan *plan);

/** Copies it, in place of any with the same ops. */
void capture_plan_add_reader(struct capture_plan *plan, const struct frame_reader *reader);
void capture_plan_remove_reader(struct capture_plan *plan, const struct frame_reader_ops *ops);

/** Copies one that is only for the hits of a breakpoint. */
void capture_plan_add_hit_reader(struct capture_plan *plan, uint32_t breakpoint,
				 const struct frame_reader *reader);

/** Whether a runtime may need a capture with any sample of the process. */
bool capture_plan_reads_frames(const struct capture_plan *plan);

/** NULL if it has none. */
const struct frame_reader *capture_plan_reader(const struct capture_plan *plan,
					       const struct frame_reader_ops *ops);

/** Call after each walk. A thread's stack is captured from its first overflow until it has long had none. */
void capture_plan_learn(struct capture_plan *plan, const struct event *sample, struct stack_extent extent);
void capture_plan_expire(struct capture_plan *plan, uint64_t time_ns);

/** Says how a compact sample can copy what the only reader would. All zeroes takes that back. */
void capture_plan_set_frame_list(struct capture_plan *plan, pid_t tid, const struct frame_list *frames);

/** Whether the sample that was last learnt from went beyond its copy. */
bool capture_plan_was_deep(const struct capture_plan *plan, const struct event *sample);

/** Up to where the thread's stack is to be captured: 0 if it is not. */
uint64_t capture_plan_stack_end(const struct capture_plan *plan, const struct event *sample);
