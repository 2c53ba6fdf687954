#include "source/perf/repeats.h"

#include "base/hash.h"

static void destroy_ids(struct map *ids)
{
	if (ids)
		map_deinit(ids);
	free(ids);
}

/* A fork may have a breakpoint of its own where it has inherited one, so those go by their address. */
static bool is_repeat(struct repeats *repeats, struct ring_set *set, const uint64_t key[4],
		      const struct perf_origin *origin)
{
	struct map_entry *thread = map_insert(&repeats->by_tid, (uint32_t)origin->tid);
	thread->pointer = thread->pointer ?: NEW(struct map);
	struct map_entry *first = map_insert(thread->pointer, hash_bytes(key, 4 * sizeof(*key), 0));
	if (first->value && first->value != origin->id &&
	    ring_set_find_use(set, first->value, &(struct event_use){ 0 }))
		return true;
	first->value = origin->id;
	return false;
}

bool repeats_has(struct repeats *repeats, struct ring_set *set, uint32_t ring, const struct event *event,
		 const struct perf_origin *origin, struct event_use use)
{
	// A wake-up comes through the events of both threads, and a second one does no harm.
	bool is_wakeup = event->kind == EVENT_SCHEDULING && event->scheduling == THREAD_IS_WOKEN;
	uint64_t pc = use.breakpoint ? event->sample.regs.value[REG_PC] : 0;
	if ((set->may_repeat || use.breakpoint) && !is_wakeup && event->kind != EVENT_THROTTLED &&
	    is_repeat(repeats, set, (uint64_t[]){ ring, use.template, use.wakes && !pc, pc }, origin))
		return true;

	// A tid is used again.
	if (event->kind == EVENT_FORK || event->kind == EVENT_EXIT)
		destroy_ids(map_remove(&repeats->by_tid, (uint32_t)event->tid));
	return false;
}

void repeats_deinit(struct repeats *repeats)
{
	map_for_each(entry, &repeats->by_tid)
		destroy_ids(entry->pointer);
	map_deinit(&repeats->by_tid);
}
