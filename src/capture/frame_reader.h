/* How a runtime copies frames that are not on the machine stack. */
#pragma once

#include "capture/read_cache.h"
#include "source/event.h"
#include "source/lock_wait.h"

enum { CAPTURE_MAX_FRAMES = 16000 };

/* One capture, while it is being made. */
struct capture_job {
	const struct event *event; // The sample. It may have no registers.
	pid_t own_tid; // In the thread's innermost pid namespace.
	struct read_cache *cache;
	struct memory *memory;
	struct capture *capture;
	uint64_t stack_end; // Up to where the machine stack may go on beyond the sample's copy, or 0.

	// A reader may set these to a large part of the machine stack that holds no frames.
	uint64_t gap_start, gap_end;

	bool failed; // A reader found that what it read is not of the sample's moment.
};

/*
 * The first member of a runtime's own struct. The runtime publishes one that points to nothing on the heap.
 * Each capturing thread works on a copy, and shares it among the forks of a process.
 */
struct frame_reader {
	const struct frame_reader_ops *ops;
};

struct frame_reader_ops {
	size_t size; // Of the whole struct.

	/**
	 * Adds attachments. The thread waits for this. NULL if the reader is only for locks.
	 * @return Whether it is one of the runtime's.
	 */
	bool (*read)(struct frame_reader *reader, struct capture_job *job);
	void (*deinit)(struct frame_reader *reader); // May be NULL.

	/** Whether a thread needs it. If this is NULL, all do. */
	bool (*is_for)(const struct frame_reader *reader, pid_t own_tid);

	/** The thread may be running, and the job has no capture. May be NULL. */
	enum lock_verdict (*find_lock)(struct frame_reader *reader, struct capture_job *job,
				       struct lock_query *query);
};

/** Takes @p items over. */
static inline void capture_attach(struct capture_job *job, const struct attachment_type *type, void *items,
				  size_t count)
{
	vec_push(&job->capture->attachments, (struct attachment){ type, items, count });
}
