#include "source/perf_data/deferred_chains.h"

enum { MAX_WAITING_BYTES = 256 << 20 };

/* One visit of a thread to the kernel. */
struct visit {
	uint64_t cookie;
	struct event_batch *waiting; // NULL once the chain has come.
	uint64_t *chain;
	size_t depth;
};

static void pass_on(struct deferred_chains *chains, const struct visit *visit, struct event event)
{
	if (visit->depth) {
		event.sample.user_chain = visit->chain;
		event.sample.user_depth = visit->depth;
	}
	chains->sink->handle(chains->sink, &event);
}

static void release(struct deferred_chains *chains, struct visit *visit)
{
	SCOPED(event_batch) waiting = TAKE(visit->waiting);
	if (!waiting)
		return;
	chains->waiting_bytes -= waiting->bytes;
	vec_for_each(kept, &waiting->events)
		pass_on(chains, visit, kept->event);
}

static void end_visit(struct deferred_chains *chains, struct visit *visit)
{
	if (!visit)
		return;
	release(chains, visit);
	free(visit->chain);
	free(visit);
}

/* A new cookie means that the last visit is over, even if its chain was lost. */
static struct visit *visit_of(struct deferred_chains *chains, pid_t tid, uint64_t cookie)
{
	struct map_entry *entry = map_insert(&chains->threads, (uint32_t)tid);
	struct visit *visit = entry->pointer;
	if (visit && visit->cookie == cookie)
		return visit;
	end_visit(chains, visit);
	return entry->pointer = xmemdup(&(struct visit){ cookie, NEW(struct event_batch) }, sizeof(*visit));
}

void deferred_chains_add_event(struct deferred_chains *chains, const struct event *event, uint64_t cookie)
{
	// Neither returns to the stack that it came from.
	if (event->kind == EVENT_EXEC || event->kind == EVENT_EXIT)
		end_visit(chains, map_remove(&chains->threads, (uint32_t)event->tid));
	if (!cookie) {
		chains->sink->handle(chains->sink, event);
		return;
	}

	struct visit *visit = visit_of(chains, event->tid, cookie);
	if (!visit->waiting || chains->waiting_bytes > MAX_WAITING_BYTES) {
		pass_on(chains, visit, *event);
		return;
	}
	chains->waiting_bytes -= visit->waiting->bytes;
	event_batch_add(visit->waiting, event);
	chains->waiting_bytes += visit->waiting->bytes;
}

void deferred_chains_add_chain(struct deferred_chains *chains, const struct deferred_chain *chain)
{
	struct visit *visit = visit_of(chains, chain->tid, chain->cookie);
	if (!visit->waiting) // Each event of the recording reports it.
		return;
	visit->chain = xmemdup(chain->entries, chain->depth * sizeof(*chain->entries));
	visit->depth = chain->depth;
	release(chains, visit);
}

void deferred_chains_flush(struct deferred_chains *chains)
{
	map_for_each(entry, &chains->threads)
		end_visit(chains, entry->pointer);
	map_deinit(&chains->threads);
}
