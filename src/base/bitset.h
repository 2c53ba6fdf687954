/* A set of small numbers, such as the offsets in a function. All zeroes is an empty one. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

enum { BITSET_WORD_BITS = 64 };

struct bitset {
	uint64_t *items;
	size_t count, capacity;
};

static inline bool bitset_has(const struct bitset *set, uint64_t number)
{
	uint64_t word = number / BITSET_WORD_BITS;
	return word < set->count && set->items[word] >> number % BITSET_WORD_BITS & 1;
}

/** It grows to a bit for each number up to this one, so the caller caps that. */
static inline void bitset_add(struct bitset *set, uint64_t number)
{
	vec_extend_to(set, number / BITSET_WORD_BITS + 1);
	set->items[number / BITSET_WORD_BITS] |= UINT64_C(1) << number % BITSET_WORD_BITS;
}
