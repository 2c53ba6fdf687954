/* The stages of a thread dump, and what they share. */
#pragma once

#include "convert/converter.h"
#include "dump/thread_dump.h"
#include "source/ptrace/thread_reader.h"
#include "unwind/unwinder.h"

/* The label that ties a sample to its thread, by that one's index. */
#define LABEL_DUMPED "dumped"

/* The virtual threads that were on no carrier when they were last read. */
struct unmounted_threads {
	struct unmounted_samples samples; // By id.
	struct frames frames;
	struct map shares; // By id: the one in which it was found, as a pair of index and count.
};

struct dump_session {
	struct thread_dump *dump;
	const struct thread_dump_options *options;
	struct converter *converter;
	struct process_state *state;
	struct thread_reader *reader;
	struct unmounted_threads unmounted;
	struct map indexes; // Of the threads, by their keys.
	bool is_stopped; // By a signal.
	uint64_t patience_ns; // How much longer it may wait, in all, for a collector's pauses to end.
};

/* A key tells a thread from all others, in the terms in which a lock names its holder. 0 is none. */

static inline uint64_t key_of_thread(pid_t own_tid, uint64_t virtual_id)
{
	return virtual_id ? virtual_id << 1 | 1 : (uint64_t)own_tid << 1;
}

/** Adds each thread to the dump, and its stack to the converter's records. */
void dump_read_threads(struct dump_session *session);

/** Fills session->unmounted. @return False if some may be missing. */
bool dump_read_unmounted(struct dump_session *session);

/** Replaces it with a new read of those in the dump's deadlocks, and of any others in their shares. */
void dump_reread_unmounted(struct dump_session *session);
void unmounted_threads_deinit(struct unmounted_threads *threads);

/** After a read that failed at @p since_ns. @return False if the session has waited for long enough. */
bool dump_wait_for_collector(struct dump_session *session, uint64_t since_ns);

/** Also gives each thread the index and the name of its lock's holder. */
void dump_find_deadlocks(struct dump_session *session);

/** Ends the converter's work, and gives the dump its profile, and each thread its stack there. */
struct error *dump_name_stacks(struct dump_session *session);
