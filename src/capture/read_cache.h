/*
 * The target's memory during one capture. The thread waits meanwhile, and a system call costs as much as
 * several blocks do. So this remembers which blocks earlier captures read, and fetches them in one call. It
 * keeps no bytes from one capture to the next.
 */
#pragma once

#include "process/memory.h"

struct read_cache;

/** @param saved NULL, or what stands in for every live process. */
struct read_cache *read_cache_create(struct memory_source *saved);
void read_cache_destroy(struct read_cache *cache);

/**
 * Begins a capture.
 * @return Its memory, all of which is unreadable once it has run past the deadline or filled the cache. With
 * a deadline of UINT64_MAX it never is.
 */
struct memory *read_cache_begin(struct read_cache *cache, pid_t tid, uint64_t deadline_ns);

/** Between captures: forgets where the stamps were that have not been asked for in a while. */
void read_cache_expire(struct read_cache *cache, uint64_t now_ns);

/** Has this capture fetch again what it has read so far. */
void read_cache_forget(struct read_cache *cache);

/** The same memory, of which every read looks at the target. */
struct memory *read_cache_bypass(struct read_cache *cache);

/** For a large range. @return How many bytes could be read before the first that could not. */
size_t read_cache_copy(struct read_cache *cache, uint64_t remote_addr, void *bytes, size_t size);

/*
 * A stamp is a hash of what a code object says, which proves its identity though addresses are reused. Its
 * key is the address, or whatever else decides where it is read from.
 */

/** Has the next read fetch what the stamp of @p key took the last time too. */
void read_cache_expect_stamp(struct read_cache *cache, uint64_t key);

/** Calls @p compute, unless this capture has done so for @p key. */
uint64_t read_cache_stamp(struct read_cache *cache, uint64_t key,
			  uint64_t (*compute)(void *reader, const void *frame), void *reader,
			  const void *frame);
