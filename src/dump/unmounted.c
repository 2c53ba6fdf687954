/* A read of virtual threads counts only if no collection came between, so many are read in smaller shares. */
#include "convert/process_state.h"
#include "dump/session.h"

/* A read that failed sooner than this met a pause, and was not too long. */
#define BRIEF_READ_NS (2 * NS_PER_MS)

enum { MAX_SHARES = 1024 };

static void keep(struct unmounted_threads *threads, struct thread_share share,
		 const struct unmounted_samples *found)
{
	vec_for_each(sample, found) {
		struct unmounted_sample copy = *sample;
		copy.thread.name = xstrdup(sample->thread.name);
		copy.lock.name = sample->lock.name ? xstrdup(sample->lock.name) : NULL;
		copy.lock.holder = sample->lock.holder ? xstrdup(sample->lock.holder) : NULL;
		vec_push(&threads->samples, copy);
		map_insert(&threads->shares, sample->thread.id)->value = map_pair(share.index, share.count);
	}
	map_for_each(entry, &found->holders)
		map_insert(&threads->samples.holders, map_key(entry))->value = entry->value;
}

static bool read_share(struct dump_session *session, struct thread_share share, uint64_t time_ns)
{
	struct process_state *state = session->state;
	pid_t pid = state->target.process->pid;
	struct event event = { EVENT_SAMPLE, time_ns, pid, pid,
			       .sample = { .role = SAMPLE_UNMOUNTED, .share = share } };
	process_state_poll(state, false);
	const struct unmounted_samples *found =
		unwinder_sample_unmounted(state->unwinder, &event, &session->unmounted.frames);
	if (found)
		keep(&session->unmounted, share, found);
	return found;
}

static bool read_in_parts(struct dump_session *session, struct thread_share whole)
{
	AUTO_VEC(struct thread_share) left = { 0 };
	vec_push(&left, whole);
	while (left.count) {
		struct thread_share *share = vec_last(&left);
		uint64_t start_ns = clock_now_ns();
		if (read_share(session, *share, start_ns)) {
			left.count--;
		} else if (clock_now_ns() - start_ns > BRIEF_READ_NS && share->count < MAX_SHARES) {
			share->count *= 2;
			vec_push(&left,
				 (struct thread_share){ share->index + share->count / 2, share->count });
		} else if (!dump_wait_for_collector(session, start_ns)) {
			break;
		}
	}
	return !left.count;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(((const struct unmounted_sample *)a)->thread.id,
		       ((const struct unmounted_sample *)b)->thread.id);
}

bool dump_read_unmounted(struct dump_session *session)
{
	bool is_whole = read_in_parts(session, (struct thread_share){ 0, 1 });
	vec_sort(&session->unmounted.samples, compare_ids);
	return is_whole;
}

void dump_reread_unmounted(struct dump_session *session)
{
	CLEANUP(map_deinit) struct map shares = { 0 };
	vec_for_each(cycle, &session->dump->deadlocks) {
		vec_for_each(index, cycle) {
			const struct map_entry *share = map_find(
				&session->unmounted.shares, session->dump->threads.items[*index].virtual_id);
			if (share)
				map_insert(&shares, share->value);
		}
	}
	unmounted_threads_deinit(&session->unmounted);
	map_for_each(share, &shares)
		read_in_parts(session, (struct thread_share){ (uint32_t)(map_key(share) >> 32),
							      (uint32_t)map_key(share) });
}

void unmounted_threads_deinit(struct unmounted_threads *threads)
{
	unmounted_samples_deinit(&threads->samples);
	frames_deinit(&threads->frames);
	map_deinit(&threads->shares);
}
