#include "runtime/vm/hotspot/virtual/unmounted.h"

#include "runtime/vm/hotspot/virtual/chunk_frames.h"

enum {
	READ_ATTEMPTS = 2,
	THREADS_PER_CHECK = 256,
	MAX_OBJECT_SIZE = 256,
	MAX_COPIED_SIZE = 32 << 20,
	MAX_THOROUGH_SIZE = 1 << 30
};

struct found_thread {
	struct hotspot_virtual_copy copy;
	double stands_for;
	uint32_t state;
	struct lock_wait lock;
	struct hotspot_held_locks held;
};

/* @return Whether the target, if it is read again now, still has these bytes there. */
static bool still_holds(struct memory *memory, uint64_t remote_addr, const void *bytes, size_t size)
{
	AUTO_FREE void *now = xmalloc(size);
	return memory_read_uncached(memory, remote_addr, now, size) && memcmp(now, bytes, size) == 0;
}

/* The same for the fields of an object, as they are in the cache. The collector may change its header. */
static bool is_unchanged(struct memory *memory, uint64_t object, size_t size)
{
	uint8_t then[MAX_OBJECT_SIZE];
	return size > WORD && size - WORD <= sizeof(then) &&
	       memory_read(memory, object + WORD, then, size - WORD) &&
	       still_holds(memory, object + WORD, then, size - WORD);
}

/* A copy that was made while the thread ran, or of two of its waits, would not be found twice. */
static bool stood_still(const struct hotspot_heap *heap, uint64_t continuation,
			const struct hotspot_virtual_copy *copy)
{
	const struct hotspot_continuation_layout *layout = heap->layout;
	struct memory *memory = heap->vm->memory;
	vec_for_each(chunk, &copy->chunks) {
		if (!still_holds(memory, chunk->remote_addr, chunk->words, chunk->count * WORD) ||
		    !is_unchanged(memory, chunk->object, layout->chunk_stack))
			return false;
	}
	return is_unchanged(memory, continuation,
			    MAX(layout->is_mounted, layout->newest_chunk) + sizeof(uint32_t));
}

/* @return False if it is mounted, has yet to start, has ended, or keeps changing. */
static bool copy_thread(const struct hotspot_heap *heap, uint64_t thread, struct found_thread *found)
{
	struct memory *memory = heap->vm->memory;
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		uint64_t continuation = hotspot_heap_follow(heap, thread, heap->layout->thread_continuation);
		if (!continuation || memory_u8(memory, continuation + heap->layout->is_mounted) ||
		    !hotspot_heap_follow(heap, continuation, heap->layout->newest_chunk))
			return false;
		hotspot_virtual_copy_frames(&found->copy, heap, continuation);
		if (found->copy.chunks.count && stood_still(heap, continuation, &found->copy)) {
			hotspot_virtual_copy_thread(&found->copy, heap, thread);
			found->state = memory_u32(memory, thread + heap->layout->thread_state);
			return true;
		}
		hotspot_virtual_copy_deinit(&found->copy);
		memory_forget(memory);
	}
	return false;
}

/* The copy reads afresh if the thread has moved on, and then the lock would be that of an earlier wait. */
static bool copy_waiter(struct hotspot_unmounted *unmounted, const struct hotspot_heap *heap,
			const struct hotspot_drawn *drawn, uint64_t thread, struct found_thread *found)
{
	struct memory *memory = heap->vm->memory;
	if (!hotspot_unmounted_find_lock(&unmounted->locks, heap, drawn, thread, &found->lock))
		return false;
	uint64_t epoch = memory_epoch(memory);
	bool is_copied = copy_thread(heap, thread, found);
	if (is_copied && memory_epoch(memory) == epoch)
		return true;
	lock_wait_deinit(&found->lock);
	if (is_copied && hotspot_unmounted_find_lock(&unmounted->locks, heap, drawn, thread, &found->lock))
		return true;
	hotspot_virtual_copy_deinit(&found->copy);
	return false;
}

/* Their numbers and names differ between releases. */
static void load_states(struct hotspot_unmounted *unmounted, const struct hotspot_heap *heap)
{
	static const char *const names[HOTSPOT_RUNNABLE_STATES] = { "RUNNABLE", "UNPARKED", "UNBLOCKED",
								    "YIELDED" };

	uint64_t class = heap->layout->thread_class;
	uint64_t statics = hotspot_object_of_class(heap->vm, heap->format, class);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		uint32_t offset = hotspot_object_field_offset(heap->vm, class, names[i]);
		unmounted->runnable_states[i] = offset ? memory_u32(heap->vm->memory, statics + offset) : 0;
	}
}

static bool is_runnable(const struct hotspot_unmounted *unmounted, uint32_t state)
{
	for (size_t i = 0; i < HOTSPOT_RUNNABLE_STATES; i++) {
		if (state == unmounted->runnable_states[i])
			return true;
	}
	return false;
}

static size_t size_of(const struct hotspot_virtual_copy *copy)
{
	size_t size = 0;
	vec_for_each(chunk, &copy->chunks)
		size += chunk->count * WORD;
	return size;
}

static bool is_steady_since(const struct hotspot_heap *heap, struct hotspot_heap_phase before)
{
	return hotspot_heap_was_steady(before, hotspot_heap_phase(heap->vm, heap->format, heap->vm->memory));
}

static void add_sample(const struct hotspot_unmounted *unmounted, struct hotspot_vm *vm, struct walk *walk,
		       struct found_thread *found)
{
	if (!hotspot_chunk_frames_push(vm, walk, &found->copy))
		walk_push_mark(walk, MARK_PARTIAL);
	vec_for_each(object, &found->held)
		walk_add_held_lock(walk, &found->copy.thread, *object);
	walk_end_unmounted(walk, &found->copy.thread, found->stands_for,
			   found->lock.name || !is_runnable(unmounted, found->state), &found->lock);
}

bool hotspot_unmounted_sample(struct hotspot_unmounted *unmounted, struct hotspot_vm *vm,
			      const struct hotspot_threads *threads,
			      const struct hotspot_continuation_layout *layout, struct walk *walk)
{
	const struct hotspot_heap heap = { vm, &threads->format, layout };
	struct hotspot_heap_phase before = hotspot_heap_phase(vm, heap.format, vm->memory);
	if (before.in_pause)
		return false;
	memory_forget(vm->memory);

	AUTO_FREE struct hotspot_drawn drawn = { 0 };
	bool wants_all = walk->event->sample.share.count;
	hotspot_containers_draw(&unmounted->containers, &heap, threads, walk->event->sample.share, &drawn);
	bool is_for_locks = sample_lock_wait(&walk->event->sample);
	unmounted->locks.objects.vm = vm;
	unmounted->locks.objects.threads = threads;
	unmounted->locks.objects.searches_all = wants_all;
	AUTO_VEC(struct found_thread) copied = { 0 };
	size_t size = 0, max_size = wants_all ? MAX_THOROUGH_SIZE : MAX_COPIED_SIZE;
	for (size_t i = 0; i < drawn.count && size < max_size; i++) {
		if ((i + 1) % THREADS_PER_CHECK == 0 && !is_steady_since(&heap, before))
			break;
		struct found_thread found = { .stands_for = drawn.items[i].stands_for };
		uint64_t thread = drawn.items[i].object;
		bool is_waiter = (is_for_locks || wants_all) &&
				 copy_waiter(unmounted, &heap, wants_all ? NULL : &drawn, thread, &found);
		if (!is_waiter && (is_for_locks || !copy_thread(&heap, thread, &found)))
			continue;
		if (wants_all)
			hotspot_unmounted_list_held(&unmounted->locks, &heap, &found.copy, &found.held);
		vec_push(&copied, found);
		size += size_of(&found.copy);
	}
	if (copied.count && !unmounted->knows_states)
		load_states(unmounted, &heap);
	bool is_sound = is_steady_since(&heap, before);
	unmounted->knows_states |= is_sound && copied.count;
	is_sound &= !wants_all || (size < max_size && drawn.count < HOTSPOT_MAX_DRAWN);

	vec_for_each(found, &copied) {
		if (is_sound)
			add_sample(unmounted, vm, walk, found);
		vec_free(&found->held);
		lock_wait_deinit(&found->lock);
		hotspot_virtual_copy_deinit(&found->copy);
	}
	return is_sound;
}

void hotspot_unmounted_deinit(struct hotspot_unmounted *unmounted)
{
	hotspot_containers_deinit(&unmounted->containers);
	hotspot_locks_deinit(&unmounted->locks.objects);
}
