#include "runtime/vm/hotspot/threads.h"

#include "base/clock.h"

enum { MAX_THREADS = 1 << 17, NEWEST_THREADS = 64 };

/* The VM's own threads are never found, and must not cost a pass over thousands of others each time. */
#define FULL_LISTING_INTERVAL_NS NS_PER_S

pid_t hotspot_thread_tid(const struct hotspot_vm *vm, uint64_t thread)
{
	return (pid_t)VM_GET(vm, VM_GET(vm, thread, thread_os), os_thread_id);
}

struct hotspot_thread_list hotspot_threads_list(const struct hotspot_vm *vm)
{
	uint64_t list = VM_STATIC(vm, thread_list);
	return (struct hotspot_thread_list){ VM_GET(vm, list, thread_list_items),
					     MIN(VM_GET(vm, list, thread_list_length), MAX_THREADS) };
}

static void list_newest(struct hotspot_threads *threads, const struct hotspot_vm *vm, uint64_t limit)
{
	if (vm->layout.first_thread.exists) {
		uint64_t thread = VM_STATIC(vm, first_thread);
		for (; thread && limit--; thread = VM_GET(vm, thread, thread_next))
			map_insert(&threads->by_tid, (uint32_t)hotspot_thread_tid(vm, thread))->value =
				thread;
		return;
	}
	struct hotspot_thread_list list = hotspot_threads_list(vm);
	for (uint32_t left = list.count; left && limit--; left--) {
		uint64_t thread = hotspot_thread_at(vm, list, left - 1);
		map_insert(&threads->by_tid, (uint32_t)hotspot_thread_tid(vm, thread))->value = thread;
	}
}

static uint64_t find_listed(const struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid)
{
	const struct map_entry *entry = map_find(&threads->by_tid, (uint32_t)tid);
	return entry && hotspot_thread_tid(vm, entry->value) == tid ? entry->value : 0;
}

uint64_t hotspot_threads_find(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid)
{
	uint64_t thread = find_listed(threads, vm, tid), now_ns = memory_now_ns(vm->memory);
	if (thread)
		return thread;
	bool in_full = now_ns - threads->listed_ns >= FULL_LISTING_INTERVAL_NS;
	if (in_full) {
		map_clear(&threads->by_tid);
		threads->listed_ns = now_ns;
	}
	list_newest(threads, vm, in_full ? MAX_THREADS : NEWEST_THREADS);
	return find_listed(threads, vm, tid);
}

bool hotspot_threads_load(struct hotspot_threads *threads, const struct hotspot_vm *vm)
{
	uint64_t class = VM_STATIC(vm, thread_class);
	if (threads->name_offset || !class)
		return threads->name_offset && threads->peer_offset;

	// The format is kept, and what is cached may be from before the JVM settled it.
	memory_forget(vm->memory);
	if (hotspot_object_format_load(vm, &threads->format)) {
		threads->name_offset = hotspot_object_field_offset(vm, class, "name");
		threads->peer_offset = hotspot_object_field_offset(vm, class, "eetop");
	}
	return threads->name_offset && threads->peer_offset;
}

uint64_t hotspot_thread_object(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
			       uint64_t thread)
{
	uint64_t root_addr = vm->layout.oop_handle.exists ? VM_GET(vm, thread, thread_object)
							  : thread + vm->layout.thread_object.offset;
	uint64_t object = thread ? hotspot_object_from_root(vm, &threads->format, root_addr) : 0;
	return object && memory_u64(vm->memory, object + threads->peer_offset) == thread ? object : 0;
}

char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid)
{
	uint64_t thread = hotspot_threads_load(threads, vm) ? hotspot_threads_find(threads, vm, tid) : 0;
	uint64_t object = hotspot_thread_object(threads, vm, thread);
	if (!object)
		return NULL;
	uint64_t name = hotspot_object_from_field(vm, &threads->format, object + threads->name_offset);
	AUTO_FREE char *text = hotspot_object_string(vm, &threads->format, name);

	// When main returns, the launcher attaches its thread again under this name, only to wait.
	return text && strcmp(text, "DestroyJavaVM") != 0 ? TAKE(text) : NULL;
}

void hotspot_threads_deinit(struct hotspot_threads *threads)
{
	map_deinit(&threads->by_tid);
}
