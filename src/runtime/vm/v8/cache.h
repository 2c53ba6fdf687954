/*
 * Says which body was at an address when a sample was taken, although memory is read only later. By then V8
 * may have collected the body and put another in its place, so the answer can be "unsure".
 */
#pragma once

#include "code/range_cache.h"
#include "runtime/vm/v8/body.h"
#include "source/event.h"

struct v8_cache {
	struct v8_body_reader reader;
	struct range_cache bodies;
	uint64_t churned_ns; // When one function was last seen to take the address of another.

	// The owner keeps these current.
	uint64_t read_ns; // Every read of the target is at least this new.
	uint64_t calm_since_ns; // No body was moved or freed from then until that.
};

/* A frame of a sample. Samples come in the order of their times. */
struct v8_sighting {
	const struct event *event;
	struct v8_hints hints;
	uint64_t bytecode; // What the frame has in that slot.
	uint64_t pc; // Inside the instruction.
	bool interrupted;
};

struct v8_cache v8_cache_make(const struct v8_heap *heap);

/** Whether a read that ends now is so soon after the sample that the heap cannot have reused an address. */
bool v8_read_is_early(const struct v8_cache *cache, const struct event *event);

/* Bodies are borrowed until the next call. NULL is for none, or for unsure. */

const struct v8_body *v8_cache_bytecode(struct v8_cache *cache, const struct v8_sighting *sighting);

/**
 * @param floor Where to stop looking for the beginning of the code.
 * @param outside_heap_out Set if the pc does not seem to be in V8's heap at all.
 */
const struct v8_body *v8_cache_compiled(struct v8_cache *cache, const struct v8_sighting *sighting,
					uint64_t floor, bool *outside_heap_out);

/**
 * The code of the regular expression that v8_cache_compiled just gave, under its pattern if that is sure.
 * @param words What its caller left on the stack.
 */
struct code *v8_cache_regexp(struct v8_cache *cache, const struct v8_sighting *sighting,
			     const uint64_t *words, size_t count);

/** Whether @p remote_addr is in a body that was seen at some time. Reads nothing. */
bool v8_cache_covers(const struct v8_cache *cache, uint64_t remote_addr);

/** Keeps the cache's size bounded. */
void v8_cache_sweep(struct v8_cache *cache, uint64_t now_ns);
void v8_cache_deinit(struct v8_cache *cache);
