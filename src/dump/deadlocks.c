/*
 * Threads are read one after another, so those of a busy program can seem to wait for each other though they
 * never did at one time. A cycle counts only if it is found again, several times, while none of them runs.
 */
#include "base/thread.h"
#include "dump/session.h"

#define CHECK_INTERVAL_NS (10 * NS_PER_MS)

/* Some waiters wake now and then, only to wait again. */
enum { CHECKS = 3, ATTEMPTS_PER_CHECK = 50 };

static size_t find_holder(const struct dump_session *session, const struct lock_wait *wait)
{
	uint64_t key = key_of_thread(wait->holder_tid, wait->holder_id);
	const struct map_entry *unmounted =
		!key && wait->remote_addr ? map_find(&session->unmounted.samples.holders, wait->remote_addr)
					  : NULL;
	const struct map_entry *holder =
		map_find(&session->indexes, unmounted ? key_of_thread(0, unmounted->value) : key);
	return holder ? holder->value : DUMP_NOBODY;
}

static void link_holders(struct dump_session *session)
{
	struct thread_dump *dump = session->dump;
	vec_for_each(thread, &dump->threads) {
		thread->holder = find_holder(session, &thread->lock);
		if (thread->holder == DUMP_NOBODY)
			continue;
		struct dumped_thread *holder = &dump->threads.items[thread->holder];
		free(thread->lock.holder);
		thread->lock.holder = xstrdup(holder->name);
		holder->held_lock = thread->lock.name;
	}
}

/* A thread waits for one other at most, so a path that meets itself has ended in a cycle. */
static void find_cycles(struct thread_dump *dump)
{
	const struct dumped_thread *threads = dump->threads.items;
	AUTO_FREE size_t *paths = xcalloc(dump->threads.count, sizeof(*paths));
	for (size_t first = 0; first < dump->threads.count; first++) {
		size_t at = first, path = first + 1;
		for (; at != DUMP_NOBODY && !paths[at]; at = threads[at].holder)
			paths[at] = path;
		if (at == DUMP_NOBODY || paths[at] != path)
			continue;
		struct deadlock cycle = { 0 };
		do {
			vec_push(&cycle, at);
			at = threads[at].holder;
		} while (at != cycle.items[0]);
		vec_push(&dump->deadlocks, cycle);
	}
}

/* 0 if any of the threads may be running. */
static uint64_t idle_mark_of(const struct dump_session *session, const struct deadlock *cycle)
{
	uint64_t sum = 1;
	vec_for_each(index, cycle) {
		pid_t tid = session->dump->threads.items[*index].tid;
		uint64_t mark = tid ? thread_reader_idle_mark(session->reader, tid) : 1;
		if (!mark)
			return 0;
		sum += mark;
	}
	return sum;
}

/* @param unmounted By the id of a virtual thread with no carrier: the index of the one that it waits for. */
static bool waits_as_before(const struct dump_session *session, const struct dumped_thread *thread,
			    const struct map *unmounted)
{
	if (!thread->tid) {
		const struct map_entry *holder = map_find(unmounted, thread->virtual_id);
		return holder && holder->value == thread->holder;
	}
	CLEANUP(lock_wait_deinit) struct lock_wait wait = { 0 };
	return thread_reader_find_lock(session->reader, thread->tid, &wait) == LOCK_WAITING &&
	       find_holder(session, &wait) == thread->holder;
}

static bool still_holds(const struct dump_session *session, const struct deadlock *cycle,
			const struct map *unmounted)
{
	for (unsigned attempt = 0; attempt < ATTEMPTS_PER_CHECK; attempt++) {
		uint64_t mark = idle_mark_of(session, cycle);
		bool holds = mark;
		vec_for_each(index, cycle)
			holds = holds &&
				waits_as_before(session, &session->dump->threads.items[*index], unmounted);
		if (holds && idle_mark_of(session, cycle) == mark)
			return true;
		thread_sleep(NS_PER_MS);
	}
	return false;
}

static void drop_passing_cycles(struct dump_session *session)
{
	struct thread_dump *dump = session->dump;
	CLEANUP(map_deinit) struct map unmounted = { 0 };
	dump_reread_unmounted(session);
	vec_for_each(sample, &session->unmounted.samples)
		map_insert(&unmounted, sample->thread.id)->value = find_holder(session, &sample->lock);
	size_t kept = 0;
	vec_for_each(cycle, &dump->deadlocks) {
		if (still_holds(session, cycle, &unmounted))
			dump->deadlocks.items[kept++] = *cycle;
		else
			vec_free(cycle);
	}
	dump->deadlocks.count = kept;
}

void dump_find_deadlocks(struct dump_session *session)
{
	struct thread_dump *dump = session->dump;
	link_holders(session);
	find_cycles(dump);
	for (unsigned check = 0; check < CHECKS && dump->deadlocks.count; check++) {
		thread_sleep(CHECK_INTERVAL_NS);
		drop_passing_cycles(session);
	}
	vec_for_each(deadlock, &dump->deadlocks) {
		vec_for_each(index, deadlock)
			dump->threads.items[*index].is_deadlocked = true;
	}
}
