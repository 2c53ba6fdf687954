/* One address space with all that the tracker keeps for it: its runtimes, claims, unwinder and threads. */
#pragma once

#include "convert/claim_filter.h"
#include "process/mapped_file.h"
#include "unwind/unwinder.h"

/* What all spaces of a tracker share. */
struct space_context {
	const struct runtime_options *options;
	bool live, all_claims;
	struct findings *findings;
	struct image_cache images;
	struct map notes_seen;
	struct map spaces; // By number.
	uint32_t last_number;
	struct past_run *past;
};

struct thread {
	uint32_t number;
	bool exited, published;
	char *name; // The kernel's.
	char *runtime_name;
	uint64_t ask_at_ns, ask_interval_ns;
	struct frames previewed;
};

struct runtime_slot {
	struct runtime *runtime;
	bool failed;
};

struct space {
	struct target target;
	struct space_context *context;
	uint32_t number;
	char *name;
	bool published, has_unoffered_mappings, seemed_ended;
	struct ledger *ledger;
	struct unwinder *unwinder;
	VEC(struct runtime_slot) runtimes; // One for each row of the table.
	struct map threads;
	size_t running_threads;
	struct map calls_named; // The serials of code whose call targets are in the recording.
	uint64_t polled_batch;
};

/** @param origin The parent of a fork, the space that an exec replaces, or NULL. */
struct space *space_create(struct space_context *context, pid_t pid, const struct space *origin, bool forked,
			   uint64_t time_ns);

/** Reads the runtimes' files a last time. */
void space_destroy(struct space *space);

void space_map(struct space *space, const struct mmap_event *event, uint64_t time_ns);

/** Takes mappings, threads and names from /proc. */
void space_read_proc(struct space *space, uint64_t time_ns);
void space_poll(struct space *space, bool last);

/** Call before each sample. It polls once in each @p batch. */
void space_prepare(struct space *space, uint64_t batch);
void space_begin_period(struct space *space);

/** Adds the thread if it is new. */
struct thread *space_thread(struct space *space, pid_t tid);
void space_rename_thread(struct space *space, pid_t tid, const char *name);
void space_end_thread(struct space *space, pid_t tid);
void space_forget_ended_threads(struct space *space);

/** Makes sure that the recording has the thread, under its best name. @return Its number. */
uint32_t space_publish_thread(struct space *space, pid_t tid, uint64_t time_ns);

/** Unwinds a sample, and keeps the frames for those that repeat it. */
void space_preview_sample(struct space *space, const struct event *event);

/**
 * Unwinds a sample, and adds it to the findings with all that naming it takes.
 * @return Whether samples like it gain from being handled promptly.
 */
bool space_add_sample(struct space *space, const struct event *event);

void space_context_note(struct space_context *context, enum note_level level, const char *text);
