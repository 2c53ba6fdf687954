/* One address space with all that the converter keeps for it: its runtimes, claims, unwinder and threads. */
#pragma once

#include "convert/claim_filter.h"
#include "convert/leaves.h"
#include "convert/native_lock_names.h"
#include "convert/probes.h"
#include "process/mapped_file.h"
#include "unwind/unwinder.h"

/* What all processes of a converter share. */
struct process_context {
	const struct runtime_options *options;
	bool live, all_claims;
	struct record_batch *records;
	struct image_cache images;
	struct map notes_seen;
	size_t note_counts[NOTE_WARNING + 1];
	struct map processes; // By number.
	uint32_t last_number;
	struct past_run *past;
	struct capture_plans capture_plans;
	struct probes probes;
	struct leaves leaves;
	bool cuts_stacks; // Stacks end with the sampler's copy.
};

/* What a walk found, kept for the samples that repeat it. */
struct preview {
	struct frames frames;
	struct labels labels;
	struct virtual_thread virtual;
};

struct lock_preview {
	struct preview stack;
	char *name; // NULL unless the wait is known to be for a lock.
	bool is_native;
};

void preview_deinit(struct preview *preview);
void lock_preview_deinit(struct lock_preview *preview);

struct thread {
	uint32_t number;
	bool exited, published;
	char *name; // The kernel's.
	char *runtime_name;
	uint64_t ask_at_ns, ask_interval_ns;
	pid_t own_tid; // In its pid namespace; 0 until that is needed.
	VEC(struct preview) waits; // By stream, for wall time and off-CPU time.
	struct lock_preview lock;
};

struct virtual_threads {
	struct map numbers; // In this period's recording, by name and id.
	struct map alike; // How many have names that differ only in their numbers.
	struct unmounted_pace {
		uint64_t owed_ns, next_look_ns, last_cost_ns;
	} wall, locks;
};

struct runtime_slot {
	struct runtime *runtime;
	bool failed;
};

struct process_state {
	struct target target;
	struct process_context *context;
	uint32_t number;
	char *name;
	bool published, has_unoffered_mappings, seemed_ended;
	struct claim_filter *filter;
	struct unwinder *unwinder;
	VEC(struct runtime_slot) runtimes; // One for each row of the table.
	VEC(struct armed_probe *) probes;
	struct map threads;
	size_t running_threads;
	struct virtual_threads virtual;
	struct native_lock_names native_locks;
	struct cache calls_named; // The serials of code whose call targets are in the recording.
	uint64_t polled_batch;
	uint64_t claims_from_ns; // Claims were forgotten then, so earlier samples cannot be named by them.
	uint64_t events_from_ns; // An exec before then was lost, so earlier events may be another program's.
	uint64_t gone_ns; // When it was first found to have gone, or 0.
};

/** @param origin The parent of a fork, the state that an exec replaces, or NULL. */
struct process_state *process_state_create(struct process_context *context, pid_t pid,
					   const struct process_state *origin, bool forked, uint64_t time_ns);

/** Reads the runtimes' files a last time. They may wait for the process until @p wait_until_ns. */
void process_state_destroy(struct process_state *state, uint64_t wait_until_ns);

void process_state_map(struct process_state *state, const struct mmap_event *event, uint64_t time_ns);

/** Takes mappings, threads and names from /proc. */
void process_state_read_proc(struct process_state *state, uint64_t time_ns);

/** Whether /proc shows another program than the one that the events have told of. */
bool process_state_missed_exec(const struct process_state *state);
void process_state_poll(struct process_state *state, bool last);

/** Frees the claims that no sample from @p time_ns on needs, or all if the process is over its budget. */
void process_state_prune(struct process_state *state, uint64_t time_ns);

/** Call before each sample. It polls once in each @p batch. */
void process_state_prepare(struct process_state *state, uint64_t batch);
void process_state_begin_period(struct process_state *state);

/** Adds the thread if it is new. */
struct thread *process_state_thread(struct process_state *state, pid_t tid);

/** What the thread of a sample was last seen to wait in, for that sample's stream. */
struct preview *process_state_wait(struct process_state *state, const struct event *event);
void process_state_rename_thread(struct process_state *state, pid_t tid, const char *name);
void process_state_end_thread(struct process_state *state, pid_t tid);
void process_state_forget_ended_threads(struct process_state *state);

/** Makes sure that the recording has the process. */
void process_state_publish(struct process_state *state);

/** The same for a thread and its process, under its best name. @return Its number. */
uint32_t process_state_publish_thread(struct process_state *state, pid_t tid, uint64_t time_ns);

/** Its best name, which is valid until the next call. */
const char *process_state_name_thread(struct process_state *state, pid_t tid, uint64_t time_ns);

/** The best name of the thread that has @p own_tid in the process's pid namespace, or NULL if none has. */
const char *process_state_name_own_tid(struct process_state *state, pid_t own_tid, uint64_t time_ns);

/** The same for a virtual thread, which may have to share its number with others. */
uint32_t process_state_publish_virtual_thread(struct process_state *state,
					      const struct virtual_thread *thread);
void process_state_forget_virtual_threads(struct process_state *state);

/** For a SAMPLE_UNMOUNTED. @return How many samples it added to the batch. */
size_t process_state_add_unmounted(struct process_state *state, const struct event *event);

/** Unwinds a sample, and keeps its frames and labels for those that repeat it. */
void process_state_preview_sample(struct process_state *state, const struct event *event,
				  struct preview *preview);

/** For a sample of a lock stream. @return False if its wait proves to be for no lock. */
bool process_state_add_lock_sample(struct process_state *state, const struct event *event);

/**
 * Unwinds a sample, and adds it to the batch with all that naming it takes.
 * @return How much later than usual samples like it may be handled.
 */
uint64_t process_state_add_sample(struct process_state *state, const struct event *event);

/* What the language's frames of a sample are about, such as a class. */
struct sample_subject {
	struct label label; // It also gives the leaf, `[NAME VALUE]`, unless its value is NULL.
	struct label detail; // One more, unless its value is NULL.
	bool is_native; // Then no frames are left out.
	const struct preview *preview; // If not NULL, it stands in for a walk.
};

/** The same, without the runtime's own frames at the top, unless @p subject is NULL. */
uint64_t process_state_add_sample_of(struct process_state *state, const struct event *event,
				     const struct sample_subject *subject);
void process_state_add_marker(struct process_state *state, const struct marker *marker);

/** A repeated note is dropped. */
void process_context_note(struct process_context *context, enum note_level level, const char *text);
