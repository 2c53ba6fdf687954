/*
 * What is copied from a thread while it stands still, because it will be gone once the thread runs: an
 * interpreter's frames, and the stack beyond the sampler's own copy.
 */
#pragma once

#include <string.h>

#include "base/shared.h"
#include "base/vec.h"

/* Where captures take long, samplers take fewer, so that a thread loses one part in this many at most. */
enum { CAPTURE_TIME_SHARE = 20 };

/* A copy of a part of a stack. */
struct stack_segment {
	uint64_t remote_addr;
	const uint8_t *bytes;
	size_t size;
};

/** All or nothing. */
static inline bool stack_segment_read(const struct stack_segment *segment, uint64_t remote_addr, void *bytes,
				      size_t size)
{
	uint64_t offset = remote_addr - segment->remote_addr;
	if (!segment->bytes || offset >= segment->size || segment->size - offset < size)
		return false;
	memcpy(bytes, segment->bytes + offset, size);
	return true;
}

/* Each type is a constant of whoever makes such attachments, and is known by its address. */
struct attachment_type {
	size_t item_size;
	void (*deinit)(void *item); // May be NULL.
};

struct attachment {
	const struct attachment_type *type;
	void *items;
	size_t count;
};

/* It owns the bytes and the items. */
struct capture {
	struct shared shared;
	VEC(struct stack_segment) stack;
	VEC(struct attachment) attachments;
};

struct capture *capture_create(void);
size_t capture_size(const struct capture *capture);

/** Accepts NULL. */
void capture_drop(struct capture *capture);
DEFINE_SCOPED_WITH(capture, capture_drop);

enum capture_need {
	CAPTURE_FRAMES = 1,
	CAPTURE_STACK = 2,
	CAPTURE_NO_STOP = 4, // It is an interpreter, which may lose data if a stop cuts a write short.
};

enum lock_verdict {
	LOCK_NOT_MINE, // The reader does not know this wait.
	LOCK_NONE, // It waits for no lock, and will not before it has run again.
	LOCK_NOT_YET, // It waits for no lock, but another thread can put it in the queue of one.
	LOCK_UNREADABLE, // Just now, as while a collector moves objects.
	LOCK_WAITING,
};

struct event;
struct known_codes;
struct known_processes;
struct lock_query;
struct thread_plan;

/* Makes captures for one thread of a sampler, whatever the others are doing. */
struct capturer {
	/** For the thread of a sample: bits of enum capture_need. */
	unsigned (*needs)(struct capturer *capturer, const struct event *event);

	/**
	 * For the sample that `needs` was last asked about. The caller must prove that the thread stood
	 * still.
	 * @param may_have_run Since the sample. Then the top of its stack must still be as in the sample.
	 * @return NULL if it is not, or if the capture took too long.
	 */
	struct capture *(*capture)(struct capturer *capturer, const struct event *event, bool may_have_run);

	/** Never gives LOCK_NOT_MINE. Whatever it gives, the caller frees the query's wait. */
	enum lock_verdict (*find_lock)(struct capturer *capturer, struct lock_query *query);

	/** Appends those that the sink follows. */
	void (*list_processes)(struct capturer *capturer, struct known_processes *processes);
	void (*destroy)(struct capturer *capturer);

	/**
	 * Tells how little of a sample's thread is needed. The plan is all zeroes if that is not known.
	 * @return Whether a copy by the plan makes a capture needless.
	 */
	bool (*plan_thread)(struct capturer *capturer, const struct event *event,
			    struct thread_plan *plan_out);

	/** Lends the sink a table to fill, until NULL takes it back. Call from the sink's own thread. */
	void (*use_known_codes)(struct capturer *capturer, struct known_codes *known);
};

static inline bool capture_is_needed(unsigned needs)
{
	return needs & (CAPTURE_FRAMES | CAPTURE_STACK);
}

/** Gives a capture to the sample of a thread that has stood still since. The caller drops it. */
struct capture *capture_if_needed(struct capturer *capturer, struct event *event);
