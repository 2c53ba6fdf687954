#include "runtime/vm/hotspot/threads.h"

#include "base/clock.h"

enum { MAX_THREADS = 1 << 17 };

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

struct hotspot_thread_cursor hotspot_threads_begin(const struct hotspot_vm *vm)
{
	if (vm->layout.first_thread.exists)
		return (struct hotspot_thread_cursor){ { .count = MAX_THREADS },
						       VM_STATIC(vm, first_thread) };
	return (struct hotspot_thread_cursor){ hotspot_threads_list(vm) };
}

uint64_t hotspot_threads_next(const struct hotspot_vm *vm, struct hotspot_thread_cursor *cursor)
{
	if (!cursor->left.count)
		return 0;
	cursor->left.count--;
	if (!vm->layout.first_thread.exists)
		return hotspot_thread_at(vm, cursor->left, cursor->left.count);
	uint64_t thread = cursor->next;
	cursor->next = VM_GET(vm, thread, thread_next);
	return thread;
}

/* Those that are older than one that is known are known too. */
static void list_newest(struct hotspot_threads *threads, const struct hotspot_vm *vm)
{
	struct hotspot_thread_cursor cursor = hotspot_threads_begin(vm);
	for (uint64_t thread; (thread = hotspot_threads_next(vm, &cursor));) {
		uint32_t tid = (uint32_t)hotspot_thread_tid(vm, thread);
		struct map_entry *entry = map_insert(&threads->by_tid, tid);
		if (tid && entry->value == thread)
			return;
		entry->value = thread;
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
	if (now_ns - threads->listed_ns >= FULL_LISTING_INTERVAL_NS) {
		map_clear(&threads->by_tid);
		threads->listed_ns = now_ns;
	}
	list_newest(threads, vm);
	return find_listed(threads, vm, tid);
}

bool hotspot_threads_load(struct hotspot_threads *threads, const struct hotspot_vm *vm)
{
	uint64_t class = threads->name_offset ? 0 : VM_STATIC(vm, thread_class);
	if (!class)
		return threads->name_offset && threads->peer_offset;

	// The format is kept, and what is cached may be from before the JVM settled it.
	memory_forget(vm->memory);
	if (hotspot_object_format_load(vm, &threads->format)) {
		threads->name_offset = hotspot_object_field_offset(vm, class, "name");
		threads->peer_offset = hotspot_object_field_offset(vm, class, "eetop");
		threads->id_offset = hotspot_object_field_offset(vm, class, "tid");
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

uint64_t hotspot_thread_current(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
				uint64_t thread)
{
	return hotspot_object_from_root(vm, &threads->format, VM_GET(vm, thread, virtual_thread))
		       ?: hotspot_thread_object(threads, vm, thread);
}

char *hotspot_thread_object_name(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
				 uint64_t object)
{
	uint64_t name = hotspot_object_follow(vm, &threads->format, object, threads->name_offset);
	AUTO_FREE char *text = name ? hotspot_object_string(vm, &threads->format, name) : NULL;
	return text && *text ? TAKE(text) : NULL;
}

char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid)
{
	uint64_t thread = hotspot_threads_load(threads, vm) ? hotspot_threads_find(threads, vm, tid) : 0;
	AUTO_FREE char *text =
		hotspot_thread_object_name(threads, vm, hotspot_thread_object(threads, vm, thread));

	// When main returns, the launcher attaches its thread again under this name, only to wait.
	return text && strcmp(text, "DestroyJavaVM") != 0 ? TAKE(text) : NULL;
}

void hotspot_threads_deinit(struct hotspot_threads *threads)
{
	map_deinit(&threads->by_tid);
}
