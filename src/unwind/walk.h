/*
 * A walk up one sampled stack, and the interface through which runtimes take its steps.
 *
 * For each frame the steppers are asked in turn. The one that owns the pc pushes the frame and moves the
 * registers to the caller's. If none does, the walk uses unwind data, instructions or the frame pointer.
 */
#pragma once

#include "base/label.h"
#include "capture/frame_reader.h"
#include "process/process.h"
#include "unwind/frame.h"

enum { WALK_MAX_FRAMES = CAPTURE_MAX_FRAMES };

enum step_result {
	STEP_NOT_MINE, // The registers are unchanged. It may have pushed frames, as for an interpreter.
	STEP_CALLER, // The registers are now the caller's.
	STEP_ROOT,
	STEP_BROKEN, // The stack gets [broken] as its root, or [truncated] if walk.ran_out is set.
};

enum walk_mark {
	MARK_UNKNOWN,
	MARK_TRUNCATED,
	MARK_BROKEN,
	MARK_PARTIAL,
	MARK_INTERPRETED,
	MARK_UNNAMED,
	MARK_COUNT
};

/* Counters that say why walks got MARK_PARTIAL, and so choose the advice. */
#define COUNTER_PARTIAL_VIRTUAL "unread_virtual_threads"
#define COUNTER_PARTIAL_NATIVE "skipped_native_calls"

/* A thread that a runtime schedules itself, on threads of the kernel's that carry it. */
struct virtual_thread {
	uint64_t id; // The runtime's. 0 for none.
	char *name; // May be empty.
	size_t own_frames; // How many at the top of a walk are its own, and not its carrier's; 0 if unknown.
};

/** Makes a copy that owns its name. With NULL, it frees one. */
static inline void virtual_thread_assign(struct virtual_thread *copy, const struct virtual_thread *thread)
{
	free(copy->name);
	*copy = thread && thread->id
			? (struct virtual_thread){ thread->id, xstrdup(thread->name), thread->own_frames }
			: (struct virtual_thread){ 0 };
}

struct unwinder;

struct walk {
	struct process *process;
	const struct event *event; // The sample: its time, thread, first registers and stack copy.

	struct regs regs;
	bool interrupted; // The pc is that of the sample or of a signal, and not a return address.
	bool sp_is_low; // The last step went by a frame pointer, and some of that frame may lie above the sp.
	const struct mapping *mapping; // That of the pc, or NULL.
	bool ran_out; // This step tried to read beyond a stack copy that was cut.
	uint64_t missed_addr; // The last that could not be read.

	struct frames *frames; // Innermost first. This stack's begin at first_frame.
	size_t first_frame;
	struct unwinder *unwinder;
	void *state; // That of the stepper being called, for this walk alone. It begins as zeroes.
};

/* Embedded in whatever takes steps. Only step is required. */
struct stepper {
	void (*begin)(struct stepper *stepper, struct walk *walk);
	enum step_result (*step)(struct stepper *stepper, struct walk *walk);

	/** Called before the root mark goes on, with the walk's result, which it may change. */
	enum step_result (*end)(struct stepper *stepper, struct walk *walk, enum step_result result);

	size_t state_size; // Of walk.state.

	/**
	 * Pushes the frames of some virtual threads that are on no carrier now, and calls walk_end_unmounted
	 * after each. For a sample of a lock stream, only of those that wait for locks. It has no registers.
	 * @return False if they cannot be read just now, so that their time is left to the next call.
	 */
	bool (*sample_unmounted)(struct stepper *stepper, struct walk *walk);
};

static inline uint64_t walk_pc(const struct walk *walk)
{
	return walk->regs.value[REG_PC];
}

static inline uint64_t walk_sp(const struct walk *walk)
{
	return walk->regs.value[REG_SP];
}

static inline uint64_t walk_fp(const struct walk *walk)
{
	return walk->regs.value[REG_FP];
}

/** An address inside the current instruction: a return address may already belong to other code. */
static inline uint64_t walk_lookup_pc(const struct walk *walk)
{
	return walk_pc(walk) - !walk->interrupted;
}

/** Reads a word of the stack copy. */
bool walk_read(struct walk *walk, uint64_t remote_addr, uint64_t *value_out);

/** Moves to the caller, forgetting all other registers. The stack pointer must not go down. */
enum step_result walk_return_to(struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp);

/** Steps over a frame that begins with the usual pair of saved frame pointer and return address. */
enum step_result walk_return_by_fp(struct walk *walk);

/** Whether an address, as a frame saves it, is in executable memory and follows a call. */
bool walk_is_return_address(struct walk *walk, uint64_t signed_address);

/* Each of these takes its own hold on what it is given. */

/** Pushes the current pc as a frame of @p code. */
void walk_push_code(struct walk *walk, struct code *code);
void walk_push_code_at(struct walk *walk, struct code *code, uint64_t remote_addr, bool returns);
void walk_push_source(struct walk *walk, struct function *function, uint32_t line, struct tier tier);
void walk_push_mark(struct walk *walk, enum walk_mark mark);

/** Pushes the current pc as the walk itself would: by its file, or for the code map to name. */
void walk_push_pc(struct walk *walk);

/** Labels the sample. Both strings are copied. */
void walk_add_label(struct walk *walk, struct label label);

/** Gives the sample to a virtual thread, in place of its carrier. The name is copied. */
void walk_set_virtual_thread(struct walk *walk, const struct virtual_thread *thread);

/**
 * Makes a sample of the frames since the last call.
 * @param stands_for How many threads, itself included.
 * @param lock Taken over. All zeroes for wall time.
 */
void walk_end_unmounted(struct walk *walk, const struct virtual_thread *thread, double stands_for,
			bool waiting, struct lock_wait *lock);

/** Tells of a lock that such a thread holds, where the lock itself may not know that. */
void walk_add_held_lock(struct walk *walk, const struct virtual_thread *thread, uint64_t remote_addr);

/** Takes the step that the walk itself would take, pushing nothing. */
enum step_result walk_step_default(struct walk *walk);

/** The last resort: goes on from the frame pointer, and pushes MARK_PARTIAL if that may be some caller's. */
enum step_result walk_skip_to_record(struct walk *walk);

/** The default step, on to the next frame's mapping: for looking ahead in a copy of the walk. */
enum step_result walk_skip_frame(struct walk *walk);
