/* XXH3, whose output is frozen, so that hashes can be stored and compared between runs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
