/* What every sampler produces: samples, and the changes to processes that give them meaning, in time order.
 */
#pragma once

#include <sys/types.h>

#include "arch/regs.h"
#include "base/witness.h"
#include "os/mmap_event.h"
#include "source/stream.h"

/* A thread that waits is unwound once, however long it waits. */
enum sample_role {
	SAMPLE_WHOLE,
	SAMPLE_PREVIEW, // Only shows the stack. It does not count.
	SAMPLE_REPEAT, // Has no registers or stack: it counts for those of the thread's last preview.
};

struct sample_event {
	uint32_t stream; // As tracker_add_stream numbered it.
	uint64_t weight;
	uint64_t period_ns; // How long a thread can have run without a sample; 0 if no clock sets the pace.
	enum sample_role role;
	bool waiting; // The thread was off the CPU.
	bool held; // The thread stands still while this event is handled, so its memory matches its stack.

	struct regs regs; // In user mode. None is known for a kernel thread.
	const uint8_t *stack; // A copy from the stack pointer up.
	size_t stack_size;
	bool stack_cut; // The stack may go on beyond the copy.

	// Innermost first. The user chain is used only when there is no stack copy to unwind.
	const uint64_t *kernel_chain, *user_chain;
	size_t kernel_depth, user_depth;

	const uint8_t
		*witness; // NULL, or the WITNESS_SIZE aligned bytes around the pc, copied with the sample.
};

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
	EVENT_LOST_SAMPLES,
	EVENT_LOST_CHANGES,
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
	};
};
