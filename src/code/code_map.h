/*
 * The code map of one address space: which code was at an address at a time.
 *
 * Every source of names adds claims. A claim holds each of its addresses until a later one covers that
 * address, so a partial overlap trims the older claim and does not evict it.
 */
#pragma once

#include "base/map.h"
#include "code/code.h"

/* These numbers are stored in recordings. */
enum claim_kind {
	CLAIM_CODE,
	CLAIM_VACATED, // The code was unloaded or moved away. The next claim reaches back to here.
	CLAIM_REMAPPED, // Other memory was mapped here. No name crosses this, in either direction.
};

/* The since_ns of a claim that was read after the run, from a source with no usable times. */
#define CLAIM_NO_TIME (UINT64_MAX - 1)

struct claim {
	enum claim_kind kind;
	bool untimed; // The source gave no time, so since_ns is when the claim was seen.
	bool published; // For the recorder: it is in the recording.
	uint64_t start, size; // Code that has moved keeps its own start; offsets count from this one.
	uint64_t since_ns; // It was in place by then.
	uint64_t earliest_ns; // It may have been in place from then on: its announcement can be late.
	uint64_t order; // Set by the code map; breaks ties in since_ns.
	struct code *code;
};

enum { MAX_CANDIDATES = 8, ADDRESS_BITS = 58 };

struct candidates {
	struct claim *before; // The last claim made by the time asked for, of any kind, or NULL.
	struct claim *after[MAX_CANDIDATES]; // The next claims of code, oldest first.
	unsigned after_count;
	uint64_t next_ns; // When the next claim of any kind was made, or UINT64_MAX.
	struct claim *end; // The claim after those that no later name can reach back across, or NULL.
};

struct code_map;

struct code_map *code_map_create(void);
void code_map_destroy(struct code_map *code_map);
DEFINE_SCOPED(code_map);

/**
 * Copies @p claim and takes a hold on its code. Claims may come in any order.
 * @return The code map's copy, or NULL for an empty or impossible range.
 */
struct claim *code_map_add(struct code_map *code_map, const struct claim *claim);

/**
 * The claims on @p remote_addr around @p time_ns, in logarithmic time. code/verdict.h chooses among them.
 * They belong to the code map and are valid until it is pruned.
 */
struct candidates code_map_find(const struct code_map *code_map, uint64_t remote_addr, uint64_t time_ns);

size_t code_map_claim_count(const struct code_map *code_map);

/** Roughly how much memory its claims hold. */
size_t code_map_bytes(const struct code_map *code_map);

/** The claims in the order in which they were added. */
struct claim *code_map_claim(const struct code_map *code_map, size_t index);

/** Forgets all claims. Later ones still come after them in order. */
void code_map_clear(struct code_map *code_map);

/** Whether newer claims cover all of this one by @p time_ns. */
bool code_map_is_superseded(const struct code_map *code_map, const struct claim *claim, uint64_t time_ns);

/** Forgets the claims for which @p is_obsolete holds. It sees the code map as it was before. */
void code_map_remove_if(struct code_map *code_map,
			bool (*is_obsolete)(void *context, const struct claim *claim), void *context);

/** Forgets the claims that no lookup at @p time_ns or later can return. */
void code_map_prune(struct code_map *code_map, uint64_t time_ns);
