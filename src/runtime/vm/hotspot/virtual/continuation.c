#include "runtime/vm/hotspot/virtual/continuation.h"

#include "capture/plan.h"
#include "runtime/vm/hotspot/classes.h"

enum { MAX_CHUNKS = 4096, LINK_WORDS = 2 };

bool hotspot_continuation_layout_load(const struct hotspot_vm *vm,
				      struct hotspot_continuation_layout *layout_out)
{
	if (!vm->layout.virtual_thread.exists)
		return false;
	uint64_t thread = 0, continuation = 0, chunk = 0;
	const struct hotspot_wanted_class wanted[] = {
		{ "java/lang/VirtualThread", &thread },
		{ "jdk/internal/vm/Continuation", &continuation },
		{ "jdk/internal/vm/StackChunk", &chunk },
	};
	hotspot_classes_find(vm, wanted, ARRAY_SIZE(wanted), &(uint64_t){ 0 });

	struct hotspot_continuation_layout layout = {
		thread,
		chunk,
		continuation,
		.carried = hotspot_object_field_offset(vm, VM_STATIC(vm, thread_class), "cont"),
		.thread_id = hotspot_object_field_offset(vm, thread, "tid"),
		.thread_name = hotspot_object_field_offset(vm, thread, "name"),
		.thread_continuation = hotspot_object_field_offset(vm, thread, "cont"),
		.thread_state = hotspot_object_field_offset(vm, thread, "state"),
		.task = hotspot_object_field_offset(vm, continuation, "target"),
		.outer = hotspot_object_field_offset(vm, continuation, "parent"),
		.newest_chunk = hotspot_object_field_offset(vm, continuation, "tail"),
		.is_mounted = hotspot_object_field_offset(vm, continuation, "mounted"),
		.older_chunk = hotspot_object_field_offset(vm, chunk, "parent"),
		.chunk_size = hotspot_object_field_offset(vm, chunk, "size"),
		.chunk_sp = hotspot_object_field_offset(vm, chunk, "sp"),
		.chunk_stack = VM_GET(vm, chunk, class_object_size) / WORD * WORD, // Less a flag.
		.chunk_bottom = hotspot_object_field_offset(vm, chunk, "bottom"),
		.chunk_arguments = hotspot_object_field_offset(vm, chunk, "argsize"),
	};
	if (!layout.carried || !layout.thread_id || !layout.outer || !layout.newest_chunk ||
	    !layout.is_mounted || !layout.older_chunk || !layout.chunk_sp ||
	    !(layout.chunk_bottom || layout.chunk_arguments))
		return false;
	*layout_out = layout;
	return true;
}

void hotspot_virtual_copy_thread(struct hotspot_virtual_copy *copy, const struct hotspot_heap *heap,
				 uint64_t thread)
{
	uint64_t name = hotspot_heap_follow(heap, thread, heap->layout->thread_name);
	copy->thread = (struct virtual_thread){
		memory_u64(heap->vm->memory, thread + heap->layout->thread_id),
		hotspot_object_string(heap->vm, heap->format, name) ?: xstrdup(""),
	};
}

static void drop_chunks(struct hotspot_virtual_copy *copy)
{
	vec_for_each(chunk, &copy->chunks)
		free(chunk->words);
	vec_free(&copy->chunks);
}

/* @param room How many bytes may still be copied. */
static bool copy_chunk(struct hotspot_virtual_copy *copy, const struct hotspot_heap *heap, uint64_t object,
		       size_t *room)
{
	const struct hotspot_continuation_layout *layout = heap->layout;
	struct memory *memory = heap->vm->memory;
	if (hotspot_object_class(heap->vm, heap->format, object) != layout->chunk_class)
		return false;
	uint32_t size = memory_u32(memory, object + layout->chunk_size);
	uint32_t sp = memory_u32(memory, object + layout->chunk_sp);
	uint32_t bottom = layout->chunk_bottom ? memory_u32(memory, object + layout->chunk_bottom)
					       : size - memory_u32(memory, object + layout->chunk_arguments);
	if (sp >= bottom)
		return size > 0;

	struct hotspot_chunk chunk = { object,
				       object + layout->chunk_stack + ((uint64_t)sp - LINK_WORDS) * WORD,
				       .count = (size_t)bottom - sp + LINK_WORDS };
	if (bottom > size || chunk.count > *room / WORD)
		return false;
	*room -= chunk.count * WORD;
	chunk.words = memory_copy(memory, chunk.remote_addr, chunk.count * WORD);
	vec_push(&copy->chunks, chunk);
	return chunk.words;
}

void hotspot_virtual_copy_frames(struct hotspot_virtual_copy *copy, const struct hotspot_heap *heap,
				 uint64_t continuation)
{
	size_t room = CAPTURE_MAX_STACK;
	uint64_t chunk = hotspot_heap_follow(heap, continuation, heap->layout->newest_chunk);
	for (unsigned i = 0; chunk && i < MAX_CHUNKS && copy_chunk(copy, heap, chunk, &room); i++)
		chunk = hotspot_heap_follow(heap, chunk, heap->layout->older_chunk);
	if (chunk)
		drop_chunks(copy);
}

void hotspot_virtual_copy_deinit(struct hotspot_virtual_copy *copy)
{
	drop_chunks(copy);
	free(TAKE(copy->thread.name));
}
