/*
 * Turns the code map of one address space into mapping records.
 *
 * perf knows one rule: the newest mapping of an address holds. So the plan keeps what perf believes about
 * each stretch of addresses, asks the code map again at every moment when its verdict can change, and
 * places code wherever the two differ. Dating back, unloading and doubt all follow from that.
 */
#pragma once

#include "code/code_map.h"

/* From a time on, a range shows a part of some code. */
struct placement {
	uint64_t time_ns, start, size;
	struct code *code; // Held. NULL for memory with no name.
	uint32_t offset; // In the code.
	bool in_doubt; // The code is a stand-in, whose name lists the candidates.
};

struct placements {
	struct placement *items;
	size_t count, capacity;
};

void placements_deinit(struct placements *placements);

struct mmap_plan;

/** Nothing is placed before @p begin_ns. */
struct mmap_plan *mmap_plan_create(uint64_t begin_ns);
void mmap_plan_destroy(struct mmap_plan *plan);

void mmap_plan_add_claim(struct mmap_plan *plan, const struct claim *claim);

enum mapped_as {
	MAPPED_UNKNOWN, // No executable mapping has been seen here. It takes code only once that is loaded.
	MAPPED_GENERATED,
	MAPPED_INHERITED, // Generated memory from a fork, where perf already has the parent's names.
	MAPPED_FILE, // It has names of its own.
};

/** Says what the input maps in a range. Unless that is inherited, perf will forget the names there. */
void mmap_plan_add_mapping(struct mmap_plan *plan, uint64_t time_ns, uint64_t start, uint64_t size,
			   enum mapped_as mapped_as);

bool mmap_plan_names(const struct mmap_plan *plan, uint64_t remote_addr, uint64_t time_ns);

/** Appends the placements since the last call and up to @p until_ns, in the order of time. */
void mmap_plan_advance(struct mmap_plan *plan, uint64_t until_ns, struct placements *out);

/** Frees what only the time up to the last advance needed. */
void mmap_plan_forget_past(struct mmap_plan *plan);
