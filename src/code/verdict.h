/* Chooses among the claims on an address. docs/naming.md explains the rules. */
#pragma once

#include "base/clock.h"
#include "code/code_map.h"
#include "code/evidence.h"

/* How late a producer is suspected of being before there is proof. */
#define SUSPECTED_LATENESS_NS (100 * NS_PER_MS)

/* One frame of one sample. */
struct sighting {
	unsigned machine;
	uint64_t remote_addr, time_ns;
	const uint8_t *witness; // NULL, or WITNESS_SIZE bytes from witness_start(remote_addr).
	bool witness_is_later; // It was read after the sample, and not with it.
	uint64_t witness_delay_ns; // At most how much later, or 0 if that is not known.
	uint64_t proven_lateness_ns; // Widens the window of every timed claim.
};

struct verdict {
	// Oldest first. Several are ambiguous, if their names differ.
	const struct claim *claims[1 + MAX_CANDIDATES];
	unsigned count;
	enum evidence evidence;
	bool overwritten; // Bytes read later fit none of the claims.
	// A claim whose code was seen in memory earlier than its producer admits, or NULL; and by how much.
	struct claim *late;
	uint64_t lateness_ns;
};

struct verdict verdict_of(const struct candidates *candidates, const struct sighting *sighting);

/** Up to when, exclusive, a later sighting of the same address without a witness gets the same verdict. */
uint64_t verdict_holds_until(const struct candidates *candidates, const struct sighting *sighting);

/** "[ambiguous: a | b]", for the caller to free. */
char *verdict_ambiguous_name(const struct verdict *verdict);
