/* How code was run: the time in each tier, and what the compilers did with each function. */
#pragma once

#include "profile/tally.h"

/* One way in which a function ran. */
struct tier_use {
	uint32_t function, tier;
	bool inlined;
	struct cost cost;
};

struct tier_share {
	uint32_t tier;
	uint64_t self;
};

struct tier_usage {
	const struct tally *tally;
	VEC(struct tier_use) uses; // By function, and then hottest first.
	VEC(struct tier_share) shares; // By the leaf's tier, largest first.
};

struct tier_usage *tier_usage_create(const struct tally *tally);
void tier_usage_destroy(struct tier_usage *usage);
DEFINE_SCOPED(tier_usage);

struct tier_uses {
	const struct tier_use *items;
	size_t count;
};

/** At least one, for a function with samples. */
struct tier_uses tier_usage_find(const struct tier_usage *usage, uint32_t function);

/** Whether a tier is one of a JIT's compilers, rather than its interpreter, its stubs or native code. */
bool tier_is_compiled(const struct tally *tally, uint32_t tier);
bool tier_usage_saw_compiled(const struct tier_usage *usage, uint32_t function);
