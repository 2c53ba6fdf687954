/* The recorder's side of the table that the BPF program reads. A full bucket gives up one of its keys. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "source/bpf/compact_sample.h"

static inline bool known_codes_replace(struct known_codes *known, uint64_t key, uint64_t old, uint64_t new)
{
	__u64 *bucket = known_codes_bucket(known, key);
	for (int i = 0; i < CODES_IN_BUCKET; i++) {
		if (bucket[i] == old) {
			__atomic_store_n(&bucket[i], new, __ATOMIC_RELAXED);
			return true;
		}
	}
	return false;
}

static inline void known_codes_add(struct known_codes *known, uint64_t key)
{
	if (known_codes_replace(known, key, key, key) || known_codes_replace(known, key, 0, key))
		return;
	__u64 *bucket = known_codes_bucket(known, key);
	for (int i = CODES_IN_BUCKET; i-- > 0;)
		__atomic_store_n(&bucket[i], i ? bucket[i - 1] : key, __ATOMIC_RELAXED);
}

static inline void known_codes_remove(struct known_codes *known, uint64_t key)
{
	known_codes_replace(known, key, key, 0);
}
