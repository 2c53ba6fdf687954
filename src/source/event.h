/* What samplers produce: samples, and the changes to processes that give them meaning, in time order. */
#pragma once

#include <sys/types.h>

#include "arch/regs.h"
#include "base/label.h"
#include "base/witness.h"
#include "os/mmap_event.h"
#include "source/bpf/compact_sample.h"
#include "source/capture.h"
#include "source/stream.h"

enum note_level { NOTE_INFO, NOTE_WARNING }; // Stored in recordings.

/* A thread that waits is unwound once, however long it waits. */
enum sample_role {
	SAMPLE_WHOLE,
	SAMPLE_PREVIEW, // Only shows the stack. It does not count.
	SAMPLE_REPEAT, // Has no registers or stack: it counts for those of the thread's last preview.
	SAMPLE_RUNNING, // Has none either: its weight is for another sampler's next sample of the thread.
	SAMPLE_UNMOUNTED, // Of no thread: its weight is for each virtual thread that is on none.
	SAMPLE_HIT, // Of a breakpoint. It has no stream or weight: its probe says what it means.
};

/* One of @p count parts, which is a power of two. Of twice as many, it is those at index and index + count.
 */
struct thread_share {
	uint32_t index, count;
};

struct sample_event {
	uint32_t stream; // As the sink's add_stream numbered it.
	uint64_t weight;
	uint64_t period_ns; // How long a thread can have run without a sample; 0 if no clock sets the pace.
	enum sample_role role;
	bool waiting; // The thread was off the CPU.
	bool displaced; // It was queueing for a CPU after a system call, so its time may have gone elsewhere.
	bool is_thorough; // For a thread dump: a capture may take long.
	struct thread_share share; // UNMOUNTED: if it has a count, all virtual threads of that part.
	struct label label; // Of constant strings, if it has a name.

	struct regs regs; // In user mode. None is known for a kernel thread.
	bool is_at_return; // The pc is a return address: these are not the innermost frame's.
	struct stack_segment stack; // From the stack pointer on. Its bytes may be NULL.
	bool stack_cut; // The stack may go on beyond the copy.
	bool is_compact; // See bpf/compact_sample.h.

	// Innermost first. The user chain is used only when there is no stack copy to unwind.
	const uint64_t *kernel_chain, *user_chain;
	size_t kernel_depth, user_depth;

	// NULL, or the WITNESS_SIZE aligned bytes around the pc, copied with the sample.
	const uint8_t *witness;

	// An interpreter's frames, if they came with the sample. In a ring they are not aligned.
	const struct copied_block *blocks;
	size_t block_count;

	struct capture *capture; // May be NULL.
	bool capture_missed; // It needed one, but the thread did not stand still for that.
	uint32_t left_out; // Earlier samples of the thread whose weight it has, since they got no capture.
	uint32_t thinned; // Earlier samples of its CPU that were dropped to lower the rate. Others have their
			  // weight.

	struct {
		uint32_t breakpoint; // Its number, or 0 unless this is a SAMPLE_HIT.
		double calls; // That it stands for: more than one while the breakpoint backs off.
		bool is_too_dense; // That number is unsure.
	} hit;
};

/** All zeroes if the sample has none of that type. */
struct attachment sample_attachment(const struct sample_event *sample, const struct attachment_type *type);

/** False unless the whole word was copied with the sample. */
bool sample_read_stack(const struct sample_event *sample, uint64_t remote_addr, uint64_t *value_out);

enum event_kind {
	EVENT_SAMPLE,
	EVENT_MMAP,
	EVENT_FORK, // A new thread, or a new process if pid is not the parent's.
	EVENT_EXEC,
	EVENT_RENAME,
	EVENT_EXIT, // Of one thread.
	EVENT_ATTACH, // The process was running before the recording: /proc tells its state.
	EVENT_DETACH, // The process is followed no longer.

	// These are of no one process.
	EVENT_LOST_SAMPLES,
	EVENT_LOST_CHANGES,
	EVENT_THROTTLED, // The kernel takes no samples until its next tick, and does not count them.

	// These do not leave the perf sampler.
	EVENT_SCHEDULING,
	EVENT_LOST_SWITCHES,
};

enum scheduling {
	THREAD_BLOCKS,
	THREAD_IS_PREEMPTED,
	THREAD_IS_WOKEN, // It has a tid and no pid.
	THREAD_RUNS,
};

/* Pointers in an event are valid only while it is being handled. */
struct event {
	enum event_kind kind;
	uint64_t time_ns;
	pid_t pid, tid;
	union {
		struct sample_event sample;
		struct mmap_event mmap;
		struct {
			pid_t pid, tid;
		} parent;
		const char *name; // EXEC, RENAME
		uint64_t lost;
		enum scheduling scheduling;
	};
};

static inline bool event_is_of_process(const struct event *event)
{
	return event->kind < EVENT_LOST_SAMPLES;
}

/** Gives a sample that has its stack pointer a copy of the thread's stack as it is now, kept in @p room. */
void sample_copy_stack(struct event *event, uint8_t *room, size_t size);
