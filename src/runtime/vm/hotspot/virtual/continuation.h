/*
 * Copies a virtual thread out of the heap.
 *
 * When it yields, its frames are moved into the stack chunks of its continuation. When it is mounted again
 * only the newest few are put back on the carrier's stack, with a return barrier that fetches the next.
 */
#pragma once

#include "runtime/vm/hotspot/objects.h"
#include "unwind/walk.h"

/* Where the JDK's classes keep what is needed. All zeroes until it is loaded. */
struct hotspot_continuation_layout {
	uint64_t thread_class, chunk_class, continuation_class; // Of VirtualThread and so on.
	uint32_t carried; // In a Thread: the continuation that it is running.
	uint32_t thread_id, thread_name, thread_continuation, thread_state;
	uint32_t task, outer, newest_chunk, is_mounted; // In a Continuation.
	uint32_t older_chunk, chunk_size, chunk_sp, chunk_stack;
	uint32_t chunk_bottom, chunk_arguments; // The first updates of JDK 21 have only the second.
};

/** False if this JVM has no virtual threads, or has yet to load its classes. */
bool hotspot_continuation_layout_load(const struct hotspot_vm *vm,
				      struct hotspot_continuation_layout *layout_out);

/* All that reading takes. */
struct hotspot_heap {
	const struct hotspot_vm *vm;
	const struct hotspot_object_format *format;
	const struct hotspot_continuation_layout *layout;
};

static inline uint64_t hotspot_heap_follow(const struct hotspot_heap *heap, uint64_t object, uint32_t offset)
{
	return hotspot_object_follow(heap->vm, heap->format, object, offset);
}

static inline bool hotspot_is_virtual_thread(const struct hotspot_heap *heap, uint64_t object)
{
	return hotspot_object_class(heap->vm, heap->format, object) == heap->layout->thread_class;
}

/* The frames of one chunk, from the saved fp and the pc of the newest on. */
struct hotspot_chunk {
	uint64_t object, remote_addr;
	uint64_t *words;
	size_t count;
};

struct hotspot_virtual_copy {
	struct virtual_thread thread;
	VEC(struct hotspot_chunk) chunks; // The newest first. None if any could not be read.
	uint64_t entry_sp; // On its carrier, where the frame of Continuation.enterSpecial begins; or 0.
};

/** Takes the id and the name of a VirtualThread. */
void hotspot_virtual_copy_thread(struct hotspot_virtual_copy *copy, const struct hotspot_heap *heap,
				 uint64_t thread);

/** The caller must prove that the continuation did not change meanwhile. */
void hotspot_virtual_copy_frames(struct hotspot_virtual_copy *copy, const struct hotspot_heap *heap,
				 uint64_t continuation);
void hotspot_virtual_copy_deinit(struct hotspot_virtual_copy *copy);
