/*
 * Reads a live process without disturbing it. Small reads go through a cache of blocks, which is emptied
 * after each batch so that it is never older than a sample. What is read is untrusted, and may be newer
 * than the sample by any amount.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

struct memory;

/** Opens on first use, and stays with that address space even if the pid is used again. */
struct memory *memory_open(pid_t pid);

/* Stands in for a live process, as in the replay of a run. */
struct memory_source {
	bool (*read)(struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size);

	/** NULL for the real clocks. */
	uint64_t (*clock_ns)(struct memory_source *source, clockid_t clock);
	bool is_late; // Its time is up, and every read fails.
};

/** Borrows @p source. With NULL, nothing can be read. */
struct memory *memory_from_source(struct memory_source *source);
void memory_destroy(struct memory *memory);

/** False for a process of a perf.data. */
bool memory_exists(const struct memory *memory);

/** True once a capture is out of time. What it has not found by then may still be there. */
bool memory_is_late(const struct memory *memory);

/** How far a read can be trusted depends on when it is made, so readers take their clocks from here. */
uint64_t memory_clock_ns(const struct memory *memory, clockid_t clock);

static inline uint64_t memory_now_ns(const struct memory *memory)
{
	return memory_clock_ns(memory, CLOCK_MONOTONIC);
}

/** For a process whose first thread has exited, which leaves no way in under its pid. */
void memory_use_thread(struct memory *memory, pid_t tid);

#define MEMORY_REMEDY "run with CAP_SYS_PTRACE, or as its owner after `sysctl kernel.yama.ptrace_scope=0`"

/** 0, or the errno with which access was refused. */
int memory_access_error(struct memory *memory);
bool memory_is_denied(struct memory *memory);

/** All or nothing. */
bool memory_read(struct memory *memory, uint64_t remote_addr, void *bytes, size_t size);
bool memory_read_uncached(struct memory *memory, uint64_t remote_addr, void *bytes, size_t size);
void memory_forget(struct memory *memory);

/** Counts calls of memory_forget: what was checked in this epoch needs no second look. */
uint64_t memory_epoch(const struct memory *memory);

/** These give 0 for what cannot be read, which suits chains of pointers. */
uint8_t memory_u8(struct memory *memory, uint64_t remote_addr);
uint16_t memory_u16(struct memory *memory, uint64_t remote_addr);
uint32_t memory_u32(struct memory *memory, uint64_t remote_addr);
uint64_t memory_u64(struct memory *memory, uint64_t remote_addr);

/** A copy for the caller to free, with a NUL after it, or NULL. The caller caps @p size. */
void *memory_copy(struct memory *memory, uint64_t remote_addr, size_t size);

/** A NUL-terminated string for the caller to free, or NULL if it is unreadable or longer. */
char *memory_string(struct memory *memory, uint64_t remote_addr, size_t max_length);

/** Changes the target: only on the user's word, and never under --read-only. */
bool memory_write(struct memory *memory, uint64_t remote_addr, const void *bytes, size_t size);
