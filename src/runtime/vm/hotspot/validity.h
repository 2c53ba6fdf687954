/*
 * Was what is at an address now also there when the sample was taken?
 *
 * Memory is read some time after a sample. By then the JVM may have unloaded a method and put another, all
 * but identical, in its place. But what was on a stack can be freed only by a collection that begins later,
 * and the JVM counts its collections. So the reader notes when the count moves, and gives each thing that it
 * caches a validity: the stretch of time in which that thing is known to have held its address.
 */
#pragma once

#include "process/memory.h"

/* In place of a sample's time, for what is looked up without being on a stack. */
enum { NO_SAMPLE = 0 };

struct hotspot_collections {
	struct memory *memory;
	uint64_t counts_addr; // 0 until the JVM has a heap.
	struct collection_counts {
		uint32_t all, full;
	} counts;
	uint64_t noticed_ns, full_noticed_ns; // No collection of that kind has begun since.
	uint64_t unloading_noticed_ns; // Nor any that can free code or classes.
	bool young_free_nothing; // Only full collections do, and the pauses of G1's cycles.
	uint64_t cycle_pauses, cycle_pauses_addr;
	uint64_t possible_ns; // By the samples so far, none has run since.
	bool reuse_seen; // Something cached has been found gone.
	bool exited;
};

struct hotspot_validity {
	uint64_t from_ns; // For an earlier sample, the address may have held something else.
	uint64_t used_ns; // The latest sample that had it on its stack.
	uint64_t checked_ns, checked_epoch; // The sample for which it was last found in place.
};

/** Reads the counts. If they moved, the cached memory is dropped and the result is true. */
bool hotspot_collections_poll(struct hotspot_collections *collections);

/** Tells of each sample, after it has been walked. */
void hotspot_collections_note_sample(struct hotspot_collections *collections, uint64_t time_ns,
				     uint64_t period_ns, bool ran_java);

/** For what was read just now. Poll between reading it and calling this. */
struct hotspot_validity hotspot_validity_begin(const struct hotspot_collections *collections,
					       uint64_t time_ns);

/** Records that it was found in place just now. */
void hotspot_validity_confirm(struct hotspot_validity *validity,
			      const struct hotspot_collections *collections, uint64_t time_ns);

bool hotspot_validity_checked_this_batch(const struct hotspot_validity *validity,
					 const struct hotspot_collections *collections);

/** Whether no collection can have freed it since it was checked. */
bool hotspot_validity_is_undisturbed(const struct hotspot_validity *validity,
				     const struct hotspot_collections *collections);

/** For what can also be freed without a collection, as code is by the sweeper of JDK 19 and earlier. */
bool hotspot_validity_is_fresh(const struct hotspot_validity *validity, uint64_t time_ns);

/** For what has been found gone: whether it was still there at @p time_ns. */
bool hotspot_validity_lasted_until(const struct hotspot_validity *validity,
				   struct hotspot_collections *collections, uint64_t time_ns);

/** Whether it has been out of the samples for so long that its cache should let it go. */
bool hotspot_validity_is_idle(const struct hotspot_validity *validity, uint64_t now_ns);
