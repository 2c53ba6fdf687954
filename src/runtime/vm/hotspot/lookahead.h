/*
 * Runs code forward from a frame's pc, on paper, to a place where the shape of the stack is known.
 *
 * HotSpot has no unwind data for prologues, epilogues, adapters and hand-written stubs, and they differ in
 * each release. But all of them lead to a return, a tail call or a finished frame. Only what moves the stack
 * pointer or a saved address is followed; calls are taken to return, and both ways of a branch are tried.
 */
#pragma once

#include "runtime/vm/hotspot/blob.h"
#include "unwind/walk.h"

enum { LOOKAHEAD_STORES = 24, LOOKAHEAD_FORKS = 16, LOOKAHEAD_JUMPS = 128 };

enum landmark {
	LANDMARK_NONE, // No path is left, or no budget.
	LANDMARK_RETURN, // The return address is where a call leaves it.
	LANDMARK_JUMP_OUT, // A jump to other code.
	LANDMARK_JUMP_INDIRECT, // To lookahead.target, if that is known.
	LANDMARK_CALL, // The path goes on from its return address.
	LANDMARK_POP, // Into lookahead.popped_reg.
	LANDMARK_ENTER, // The frame pointer has been saved, and points to where it was saved.
	LANDMARK_LEAVE, // That has been undone.
	LANDMARK_STEADY, // The stack pointer has stood still for a while, or through a loop.
};

/* One way through the code. */
struct path {
	struct regs regs;
	unsigned steady_for; // Instructions.
	unsigned store_count;
	struct store {
		uint64_t address, value;
	} stores[LOOKAHEAD_STORES]; // The latest, as a ring.
};

struct hotspot_lookahead {
	const struct hotspot_vm *vm;
	struct walk *walk;
	const struct hotspot_blob *blob;
	uint64_t start, end; // The code to stay in: the blob, unless the caller narrows it.
	unsigned budget; // Instructions.

	struct path path;
	bool path_ended;
	uint64_t target;
	unsigned popped_reg;
	unsigned fork_count, jump_count;
	struct path forks[LOOKAHEAD_FORKS]; // Branches not yet taken.
	uint64_t jumps[LOOKAHEAD_JUMPS]; // Those already met.
};

void hotspot_lookahead_begin(struct hotspot_lookahead *ahead, const struct hotspot_vm *vm, struct walk *walk,
			     const struct hotspot_blob *blob, unsigned budget);

/** Runs to the next landmark, and leaves the registers of that moment in the path. */
enum landmark hotspot_lookahead_next(struct hotspot_lookahead *ahead);

/** A word of the stack as it would be by now, or 0. */
uint64_t hotspot_lookahead_load(const struct hotspot_lookahead *ahead, uint64_t remote_addr);

/* For the CPU's file. A register whose value is not known holds 0, which is no address. */

static inline uint64_t path_get(const struct path *path, unsigned reg)
{
	return regs_has(&path->regs, reg) ? path->regs.value[reg] : 0;
}

static inline void path_set(struct path *path, unsigned reg, uint64_t value)
{
	if (reg == REG_SP)
		path->steady_for = 0;
	if (reg < REG_COUNT)
		regs_set(&path->regs, reg, value);
}

static inline void path_store(struct path *path, uint64_t address, uint64_t value)
{
	path->stores[path->store_count++ % LOOKAHEAD_STORES] = (struct store){ address, value };
}

static inline uint64_t known_plus(uint64_t address, int64_t offset)
{
	return address ? address + offset : 0;
}
