#include "runtime/vm/hotspot/virtual/unmounted_locks.h"

/* An ObjectWaiter has two links and a JavaThread before these. The JVM does not describe it. */
enum { WAITER_THREAD_HANDLE = 3 * WORD, WAITER_MONITOR = 4 * WORD, MAX_THREAD_OBJECT_SIZE = 512 };

static void load_states(struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap)
{
	uint64_t class = heap->layout->thread_class;
	uint64_t statics = hotspot_object_of_class(heap->vm, heap->format, class);
	uint32_t blocked = hotspot_object_field_offset(heap->vm, class, "BLOCKED");
	uint32_t unblocked = hotspot_object_field_offset(heap->vm, class, "UNBLOCKED");
	locks->blocked = blocked ? memory_u32(heap->vm->memory, statics + blocked) : 0;
	locks->unblocked = unblocked ? memory_u32(heap->vm->memory, statics + unblocked) : 0;
	locks->knows_states = !blocked || locks->blocked;
}

static uint64_t monitor_through(const struct hotspot_heap *heap, uint64_t thread, uint32_t offset)
{
	struct memory *memory = heap->vm->memory;
	uint64_t waiter = memory_u64(memory, thread + offset);
	uint64_t handle = waiter ? memory_u64(memory, waiter + WAITER_THREAD_HANDLE) : 0;
	return hotspot_object_from_root(heap->vm, heap->format, handle) == thread
		       ? memory_u64(memory, waiter + WAITER_MONITOR)
		       : 0;
}

/* The JVM adds a field for the waiter to the object. It is the one that leads back to the thread. */
static uint64_t pending_monitor(struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
				uint64_t thread)
{
	if (!locks->knows_states)
		load_states(locks, heap);
	uint32_t state = memory_u32(heap->vm->memory, thread + heap->layout->thread_state);
	if (!locks->blocked || (state != locks->blocked && state != locks->unblocked))
		return 0;
	uint64_t size =
		MIN(VM_GET(heap->vm, heap->layout->thread_class, class_object_size), MAX_THREAD_OBJECT_SIZE);
	for (uint32_t offset = WORD; !locks->waiter_offset && offset + WORD <= size; offset += WORD)
		locks->waiter_offset = monitor_through(heap, thread, offset) ? offset : 0;
	return locks->waiter_offset ? monitor_through(heap, thread, locks->waiter_offset) : 0;
}

static char *name_by_id(const struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
			const struct hotspot_drawn *drawn, uint64_t id)
{
	vec_for_each(thread, drawn) {
		if (memory_u64(heap->vm->memory, thread->object + heap->layout->thread_id) == id)
			return hotspot_thread_object_name(locks->objects.threads, heap->vm, thread->object);
	}
	return NULL;
}

bool hotspot_unmounted_find_lock(struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
				 const struct hotspot_drawn *drawn, uint64_t thread, struct lock_wait *wait)
{
	uint64_t monitor = pending_monitor(locks, heap, thread);
	if (!monitor)
		return hotspot_blocker_read(&locks->objects, thread, wait) == LOCK_WAITING;
	if (hotspot_monitor_read(&locks->objects, monitor, 0, wait) != LOCK_WAITING)
		return false;
	if (!wait->holder && wait->holder_id && drawn)
		wait->holder = name_by_id(locks, heap, drawn, wait->holder_id);
	return true;
}

/* They lie at the start of the newest chunk: as plain addresses, until a collector makes fields of them. */
void hotspot_unmounted_list_held(const struct hotspot_unmounted_locks *locks, const struct hotspot_heap *heap,
				 const struct hotspot_virtual_copy *copy, struct hotspot_held_locks *held)
{
	struct memory *memory = heap->vm->memory;
	uint32_t offset =
		locks->lock_count_offset_addr ? memory_u32(memory, locks->lock_count_offset_addr) : 0;
	uint64_t chunk = copy->chunks.items[0].object;
	unsigned count = offset ? memory_u8(memory, chunk + offset) : 0;
	for (unsigned i = 0; i < MIN(count, HOTSPOT_MAX_LOCK_STACK); i++) {
		uint64_t slot = chunk + heap->layout->chunk_stack + i * WORD;
		vec_push(held, memory_u64(memory, slot));
		vec_push(held, hotspot_object_from_field(heap->vm, heap->format, slot));
	}
}
