/* Adds up amounts by key, to find the largest. All zeroes is an empty one. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct ranked {
	uint64_t key;
	double amount;
	size_t order; // Of its first amount. It settles ties, since a key may be an address.
};

struct ranking {
	VEC(struct ranked) entries;
	struct map index_of_key; // Plus one.
	double total;
};

void ranking_deinit(struct ranking *ranking);

#define AUTO_RANKING CLEANUP(ranking_deinit) struct ranking

void ranking_add(struct ranking *ranking, uint64_t key, double amount);

/** 0 for a key that was never added. */
double ranking_amount(const struct ranking *ranking, uint64_t key);

/** Puts the largest first. */
void ranking_sort(struct ranking *ranking);

/* The same for a profile's strings, whose addresses identify them. "" only adds to the total. */
void ranking_add_text(struct ranking *ranking, const char *text, double amount);

/** The text with the largest amount, or "". It sorts the ranking. */
const char *ranking_top_text(struct ranking *ranking);

static inline const char *ranked_text(const struct ranked *entry)
{
	return (const char *)(uintptr_t)entry->key; // NOLINT(performance-no-int-to-ptr)
}
