#include "runtime/vm/hotspot/threads.h"

#include "base/clock.h"

enum { MAX_THREADS = 1 << 17, NEWEST_THREADS = 64 };

/* The VM's own threads are never found, and must not cost a pass over thousands of others each time. */
#define FULL_LISTING_INTERVAL_NS NS_PER_S

static uint32_t tid_of(const struct hotspot_vm *vm, uint64_t thread)
{
	return VM_GET(vm, VM_GET(vm, thread, thread_os), os_thread_id);
}

static void list_newest(struct hotspot_threads *threads, const struct hotspot_vm *vm, uint64_t limit)
{
	if (vm->layout.first_thread.exists) {
		uint64_t thread = VM_STATIC(vm, first_thread);
		for (; thread && limit--; thread = VM_GET(vm, thread, thread_next))
			map_insert(&threads->by_tid, tid_of(vm, thread))->value = thread;
		return;
	}
	uint64_t list = VM_STATIC(vm, thread_list), items = VM_GET(vm, list, thread_list_items);
	for (uint32_t left = VM_GET(vm, list, thread_list_length); left && limit--; left--) {
		uint64_t thread = memory_u64(vm->memory, items + (uint64_t)(left - 1) * WORD);
		map_insert(&threads->by_tid, tid_of(vm, thread))->value = thread;
	}
}

static uint64_t find_listed(const struct hotspot_threads *threads, const struct hotspot_vm *vm, uint32_t tid)
{
	const struct map_entry *entry = map_find(&threads->by_tid, tid);
	return entry && tid_of(vm, entry->value) == tid ? entry->value : 0;
}

static uint64_t find_thread(struct hotspot_threads *threads, const struct hotspot_vm *vm, uint32_t tid)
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

static bool load_offsets(struct hotspot_threads *threads, const struct hotspot_vm *vm)
{
	uint64_t class = VM_STATIC(vm, thread_class);
	if (!threads->name_offset && class && hotspot_object_format_load(vm, &threads->format)) {
		threads->name_offset = hotspot_object_field_offset(vm, class, "name");
		threads->peer_offset = hotspot_object_field_offset(vm, class, "eetop");
	}
	return threads->name_offset && threads->peer_offset;
}

char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid)
{
	uint64_t thread = load_offsets(threads, vm) ? find_thread(threads, vm, tid) : 0;
	if (!thread)
		return NULL;
	uint64_t root = VM_GET(vm, thread, thread_object);
	if (vm->layout.oop_handle.exists)
		root = memory_u64(vm->memory, root);
	uint64_t object = hotspot_object_from_root(&threads->format, root);
	if (memory_u64(vm->memory, object + threads->peer_offset) != thread)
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
