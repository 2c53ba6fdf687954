#include "runtime/vm/hotspot/validity.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

/* Unloading code and loading more takes at least this long, or this long by a concurrent cycle. */
#define QUICKEST_REUSE_NS (2 * NS_PER_MS)
#define QUICKEST_CONCURRENT_REUSE_NS (20 * NS_PER_MS)

#define RECHECK_NS NS_PER_S

/* How far the absence of collector samples is believed, given that samples can be lost. */
#define LONGEST_GAP_NS (100 * NS_PER_MS)

#define IDLE_NS (120 * NS_PER_S)

static void poll_cycle_pauses(struct hotspot_collections *collections)
{
	uint64_t count;
	if (collections->cycle_pauses_addr &&
	    memory_read_uncached(collections->memory, collections->cycle_pauses_addr, &count,
				 sizeof(count)) &&
	    count != collections->cycle_pauses) {
		collections->cycle_pauses = count;
		collections->unloading_noticed_ns = memory_now_ns(collections->memory);
	}
}

bool hotspot_collections_poll(struct hotspot_collections *collections)
{
	struct collection_counts counts;
	if (!collections->counts_addr)
		return false;
	poll_cycle_pauses(collections);
	collections->exited =
		!memory_read_uncached(collections->memory, collections->counts_addr, &counts, sizeof(counts));
	if (collections->exited || memcmp(&counts, &collections->counts, sizeof(counts)) == 0)
		return false;

	collections->noticed_ns = memory_now_ns(collections->memory);
	bool was_full = counts.full != collections->counts.full;
	if (was_full)
		collections->full_noticed_ns = collections->noticed_ns;
	if (was_full || !collections->young_free_nothing)
		collections->unloading_noticed_ns = collections->noticed_ns;
	collections->counts = counts;
	memory_forget(collections->memory);
	return true;
}

void hotspot_collections_note_sample(struct hotspot_collections *collections, uint64_t time_ns,
				     uint64_t period_ns, bool ran_java)
{
	// A collection shows as samples of the VM's own threads, unless it fits between two samples.
	if (!ran_java || !period_ns || period_ns > QUICKEST_REUSE_NS)
		collections->possible_ns = time_ns;
}

struct hotspot_validity hotspot_validity_begin(const struct hotspot_collections *collections,
					       uint64_t time_ns)
{
	uint64_t now_ns = memory_now_ns(collections->memory);
	struct hotspot_validity validity = {
		.from_ns = MIN(collections->full_noticed_ns, time_before(now_ns, QUICKEST_REUSE_NS)),
		.used_ns = time_ns,
	};
	// Most other collections free no code, but the counts do not tell those that start a cycle.
	if (collections->reuse_seen) {
		uint64_t cycle_ns = time_before(now_ns, QUICKEST_CONCURRENT_REUSE_NS);
		validity.from_ns = MAX(validity.from_ns, MIN(collections->noticed_ns, cycle_ns));
	}
	hotspot_validity_confirm(&validity, collections, time_ns);
	return validity;
}

void hotspot_validity_confirm(struct hotspot_validity *validity,
			      const struct hotspot_collections *collections, uint64_t time_ns)
{
	validity->checked_ns = time_ns;
	validity->checked_epoch = memory_epoch(collections->memory);
}

bool hotspot_validity_checked_this_batch(const struct hotspot_validity *validity,
					 const struct hotspot_collections *collections)
{
	return validity->checked_epoch == memory_epoch(collections->memory);
}

bool hotspot_validity_is_undisturbed(const struct hotspot_validity *validity,
				     const struct hotspot_collections *collections)
{
	return !collections->exited && validity->checked_ns > collections->unloading_noticed_ns;
}

bool hotspot_validity_is_fresh(const struct hotspot_validity *validity, uint64_t time_ns)
{
	return time_ns < validity->checked_ns + RECHECK_NS;
}

bool hotspot_validity_lasted_until(const struct hotspot_validity *validity,
				   struct hotspot_collections *collections, uint64_t time_ns)
{
	if (collections->exited && !collections->reuse_seen)
		return true;
	collections->reuse_seen = true;
	return validity->used_ns >= validity->from_ns && validity->used_ns > collections->possible_ns &&
	       time_ns < validity->used_ns + LONGEST_GAP_NS;
}

bool hotspot_validity_is_idle(const struct hotspot_validity *validity, uint64_t now_ns)
{
	return validity->used_ns < time_before(now_ns, IDLE_NS);
}
