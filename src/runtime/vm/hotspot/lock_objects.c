#include "runtime/vm/hotspot/lock_objects.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtime/vm/hotspot/names.h"

enum {
	FIRST_JDK_WITH_WEAK_HANDLES = 16,
	ANONYMOUS_OWNER = 1, // It locked the object before that had a monitor, and has it on its lock stack.
	DEFLATING_OWNER = 2,
	MAX_BLOCKER_CLASSES = 4096,
	MAX_SEARCHED_THREADS = 4096,
};

/* These are locks even while nobody holds them exclusively. */
static const char *const lock_classes[] = {
	"java/util/concurrent/locks/ReentrantLock$",
	"java/util/concurrent/locks/ReentrantReadWriteLock$",
	"java/util/concurrent/locks/StampedLock",
};

/* It fits in a value of a map. */
union blocker_class {
	struct {
		uint32_t owner_offset; // Of an AbstractOwnableSynchronizer; else 0.
		bool is_lock, is_known;
	};
	uint64_t value;
};

static char *class_name(const struct hotspot_vm *vm, uint64_t class)
{
	AUTO_FREE char *name = hotspot_symbol(vm, VM_GET(vm, class, class_name));
	return name ? hotspot_class_name(name) : NULL;
}

/* A static synchronized method locks the Class object, which is spelled as in the source. */
static char *lock_name(const struct hotspot_locks *locks, uint64_t object)
{
	const struct hotspot_vm *vm = locks->vm;
	AUTO_FREE char *name = class_name(vm, hotspot_object_class(vm, &locks->threads->format, object));
	uint32_t offset =
		name && strcmp(name, "java.lang.Class") == 0 ? VM_STATIC(vm, mirror_class_offset) : 0;
	AUTO_FREE char *mirrored = offset ? class_name(vm, memory_u64(vm->memory, object + offset)) : NULL;
	return mirrored ? xasprintf("%s.class", mirrored) : TAKE(name);
}

static bool is_on_lock_stack(const struct hotspot_locks *locks, uint64_t thread, uint64_t object)
{
	const struct hotspot_vm *vm = locks->vm;
	uint64_t stack = thread + vm->layout.thread_lock_stack.offset;
	uint64_t first = stack + vm->layout.lock_stack_items.offset;
	uint64_t end = MIN(thread + VM_GET(vm, stack, lock_stack_top), first + HOTSPOT_MAX_LOCK_STACK * WORD);
	for (uint64_t at = first; at < end; at += WORD) {
		if (hotspot_zgc_may_mean(vm, &locks->threads->format.zgc, memory_u64(vm->memory, at), object))
			return true;
	}
	return false;
}

struct held_monitor {
	uint64_t object, owner;
	uint64_t stack_addr; // Where its holder locked it before it had a monitor, or 0.
};

/* From JDK 24 an owner is the id of a Thread. Before, it is a JavaThread or an address on its stack. */
static bool holds(const struct hotspot_locks *locks, uint64_t thread, const struct held_monitor *monitor)
{
	const struct hotspot_vm *vm = locks->vm;
	if (monitor->owner == (VM_GET(vm, thread, thread_owner_id) ?: thread))
		return true;
	if (monitor->stack_addr)
		return VM_GET(vm, thread, thread_stack_end) - monitor->stack_addr <=
		       VM_GET(vm, thread, thread_stack_size);
	return monitor->owner == ANONYMOUS_OWNER && is_on_lock_stack(locks, thread, monitor->object);
}

static uint64_t find_holder(struct hotspot_locks *locks, const struct held_monitor *monitor)
{
	const struct hotspot_vm *vm = locks->vm;
	bool has_ids = vm->layout.thread_owner_id.exists;
	if (!has_ids && hotspot_thread_object(locks->threads, vm, monitor->owner))
		return monitor->owner;
	for (size_t i = 0; i < MIN(locks->holders_found, HOTSPOT_RECENT_HOLDERS); i++) {
		uint64_t thread = locks->recent_holders[i];
		if (holds(locks, thread, monitor) && hotspot_thread_object(locks->threads, vm, thread))
			return thread;
	}
	struct hotspot_thread_cursor cursor = hotspot_threads_begin(vm);
	for (uint64_t thread, seen = 0; (seen < MAX_SEARCHED_THREADS || locks->searches_all) &&
					(thread = hotspot_threads_next(vm, &cursor));
	     seen++) {
		if (holds(locks, thread, monitor))
			return locks->recent_holders[locks->holders_found++ % HOTSPOT_RECENT_HOLDERS] =
				       thread;
	}
	return 0;
}

/* Only a platform thread that is alive has a JavaThread. */
static void set_holder(const struct hotspot_locks *locks, uint64_t thread_object, struct lock_wait *wait)
{
	const struct hotspot_vm *vm = locks->vm;
	const struct hotspot_threads *threads = locks->threads;
	uint64_t thread = memory_u64(vm->memory, thread_object + threads->peer_offset);
	wait->holder = hotspot_thread_object_name(threads, vm, thread_object);
	wait->holder_tid = thread ? hotspot_thread_tid(vm, thread) : 0;
	wait->holder_id = !thread && threads->id_offset
				  ? memory_u64(vm->memory, thread_object + threads->id_offset)
				  : 0;
}

enum lock_verdict hotspot_monitor_read(struct hotspot_locks *locks, uint64_t monitor, uint64_t waiter,
				       struct lock_wait *wait)
{
	const struct hotspot_vm *vm = locks->vm;
	uint64_t root_addr = vm->layout.jdk >= FIRST_JDK_WITH_WEAK_HANDLES
				     ? VM_GET(vm, monitor, monitor_object)
				     : monitor + vm->layout.monitor_object.offset;
	struct held_monitor held = { hotspot_object_from_root(vm, &locks->threads->format, root_addr),
				     VM_GET(vm, monitor, monitor_owner),
				     VM_GET(vm, monitor, monitor_stack_locker) };
	if (!vm->layout.thread_owner_id.exists && held.owner > DEFLATING_OWNER)
		held.stack_addr = held.owner;
	if (!(wait->name = lock_name(locks, held.object)))
		return LOCK_UNREADABLE;
	wait->remote_addr = held.object;

	uint64_t holder = held.owner && held.owner != DEFLATING_OWNER ? find_holder(locks, &held) : 0;
	if (holder && holder != waiter)
		set_holder(locks, hotspot_thread_current(locks->threads, vm, holder), wait);
	else if (!holder && vm->layout.thread_owner_id.exists && held.owner > DEFLATING_OWNER)
		wait->holder_id = held.owner;
	return LOCK_WAITING;
}

static union blocker_class find_blocker_class(struct hotspot_locks *locks, uint64_t class)
{
	const struct hotspot_vm *vm = locks->vm;
	if (locks->blocker_classes.count == MAX_BLOCKER_CLASSES)
		map_clear(&locks->blocker_classes);

	// A class may be unloaded, and another take its place.
	uint64_t symbol = VM_GET(vm, class, class_name);
	struct map_entry *entry =
		map_insert(&locks->blocker_classes, hash_bytes(&class, sizeof(class), symbol));
	union blocker_class found = { .value = entry->value };
	AUTO_FREE char *name = found.is_known ? NULL : hotspot_symbol(vm, symbol);
	if (!name)
		return found;
	found.is_known = true;
	found.owner_offset = hotspot_object_field_offset(vm, class, "exclusiveOwnerThread");
	for (size_t i = 0; i < ARRAY_SIZE(lock_classes); i++)
		found.is_lock |= text_after(name, lock_classes[i]) != NULL;
	entry->value = found.value;
	return found;
}

/* Latches and semaphores are built on the same class as locks are, but have no owner. */
enum lock_verdict hotspot_blocker_read(struct hotspot_locks *locks, uint64_t thread_object,
				       struct lock_wait *wait)
{
	const struct hotspot_vm *vm = locks->vm;
	const struct hotspot_object_format *format = &locks->threads->format;
	if (!locks->blocker_offset)
		locks->blocker_offset =
			hotspot_object_field_offset(vm, VM_STATIC(vm, thread_class), "parkBlocker");
	uint64_t blocker = hotspot_object_follow(vm, format, thread_object, locks->blocker_offset);
	if (!blocker)
		return LOCK_NOT_MINE;
	union blocker_class class = find_blocker_class(locks, hotspot_object_class(vm, format, blocker));
	uint64_t owner = hotspot_object_follow(vm, format, blocker, class.owner_offset);
	if (!class.is_lock && !owner)
		return class.owner_offset ? LOCK_NOT_YET : LOCK_NONE;
	if (!(wait->name = lock_name(locks, blocker)))
		return LOCK_UNREADABLE;
	wait->remote_addr = blocker;
	if (owner && owner != thread_object)
		set_holder(locks, owner, wait);
	return LOCK_WAITING;
}

void hotspot_locks_deinit(struct hotspot_locks *locks)
{
	map_deinit(&locks->blocker_classes);
}
