#include "runtime/vm/hotspot/locks.h"

#include "base/cache.h"
#include "runtime/vm/hotspot/lock_objects.h"

enum { READ_ATTEMPTS = 2, STATUS_BLOCKED_ON_MONITOR = 0x401 };

/* A thread that is not found may be just starting. One of the VM's own must not cost a search each time. */
enum { SEARCHES_AT_FIRST = 8, LOOKS_PER_SEARCH = 128, MAX_MISSED_THREADS = 1 << 15 };

struct lock_reader {
	struct frame_reader reader;
	struct hotspot_vm vm; // Only its layout and its memory.
	uint64_t libjvm_serial;
	uint64_t plan_version; // Or two JVMs at the same addresses would share a copy.

	// What each copy of the reader finds out.
	struct hotspot_threads threads;
	struct cache misses; // By tid: how often in a row it was not found; 0 once it has been.
	bool has_carriers;
	struct hotspot_locks locks;
	struct hotspot_heap_phase phase; // At the end of its last read.
	uint32_t status_holder, status; // Offsets: in a Thread, if it has a holder, and in that.
};

static struct lock_reader *self(struct frame_reader *reader)
{
	return container_of(reader, struct lock_reader, reader);
}

static bool is_carrier(const struct lock_reader *own, uint64_t thread)
{
	return own->vm.layout.virtual_thread.exists &&
	       hotspot_object_is(&own->vm, &own->threads.format,
				 hotspot_thread_object(&own->threads, &own->vm, thread),
				 "jdk/internal/misc/CarrierThread");
}

static uint64_t find_thread(struct lock_reader *own, pid_t tid)
{
	if (cache_count(&own->misses) == MAX_MISSED_THREADS)
		cache_clear(&own->misses, &cache_of_costly_values);
	bool is_new = !cache_find(&own->misses, (uint32_t)tid);
	if (is_new)
		cache_expire(&own->misses, &cache_of_costly_values, memory_now_ns(own->vm.memory));
	struct map_entry *entry = cache_insert(&own->misses, (uint32_t)tid);
	uint64_t misses = entry->value++;
	if (misses >= SEARCHES_AT_FIRST && misses % LOOKS_PER_SEARCH &&
	    !map_find(&own->threads.by_tid, (uint32_t)tid))
		return 0;
	uint64_t thread = hotspot_threads_find(&own->threads, &own->vm, tid);
	if (thread) {
		entry->value = 0;
		own->has_carriers |= (is_new || misses) && is_carrier(own, thread);
	}
	return thread;
}

/* Whoever notifies a thread also sets its status, which is all that changes while it sleeps on. */
static bool is_reentering(struct lock_reader *own, uint64_t thread)
{
	const struct hotspot_vm *vm = &own->vm;
	const struct hotspot_object_format *format = &own->threads.format;
	uint64_t object = hotspot_thread_object(&own->threads, vm, thread);
	if (!own->status)
		own->status_holder = hotspot_object_field_offset(vm, VM_STATIC(vm, thread_class), "holder");
	if (own->status_holder)
		object = hotspot_object_follow(vm, format, object, own->status_holder);
	if (!own->status && object) {
		uint64_t class = own->status_holder ? hotspot_object_class(vm, format, object)
						    : VM_STATIC(vm, thread_class);
		own->status = hotspot_object_field_offset(vm, class, "threadStatus");
	}
	return object && own->status &&
	       memory_u32(vm->memory, object + own->status) == STATUS_BLOCKED_ON_MONITOR;
}

static enum lock_verdict read_wait(struct lock_reader *own, uint64_t thread, struct lock_wait *wait)
{
	const struct hotspot_vm *vm = &own->vm;
	uint64_t monitor = VM_GET(vm, thread, thread_pending_monitor);
	if (!monitor && (monitor = VM_GET(vm, thread, thread_waiting_monitor)) && !is_reentering(own, thread))
		return LOCK_NOT_YET;
	if (monitor)
		return hotspot_monitor_read(&own->locks, monitor, thread, wait);
	return hotspot_blocker_read(&own->locks, hotspot_thread_current(&own->threads, vm, thread), wait);
}

/* A thread that has left Java code keeps where it did, whether it then runs or not. */
static bool read_anchor(const struct hotspot_vm *vm, uint64_t thread, struct regs *regs_out)
{
	uint64_t anchor = thread + vm->layout.thread_anchor.offset, sp = VM_GET(vm, anchor, anchor_sp);
	if (!sp || !vm->layout.thread_anchor.exists)
		return false;
	regs_set(regs_out, REG_SP, sp);
	regs_set(regs_out, REG_FP, VM_GET(vm, anchor, anchor_fp));
	regs_set(regs_out, REG_PC,
		 regs_code_address(VM_GET(vm, anchor, anchor_pc) ?: memory_u64(vm->memory, sp - WORD)));
	return true;
}

static enum lock_verdict find_lock(struct frame_reader *reader, struct capture_job *job,
				   struct lock_query *query)
{
	struct lock_reader *own = self(reader);
	struct hotspot_vm *vm = &own->vm;
	vm->memory = job->memory;
	own->locks.vm = vm;
	own->locks.threads = &own->threads;
	own->locks.searches_all = query->is_thorough;
	query->wait.runtime_image = own->libjvm_serial;
	uint64_t thread = hotspot_threads_load(&own->threads, vm) ? find_thread(own, job->own_tid) : 0;
	if (!thread)
		return LOCK_NOT_YET;
	query->has_virtual_threads = own->has_carriers;

	for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		struct regs regs = { 0 };
		if (!read_anchor(vm, thread, &regs))
			return LOCK_NOT_MINE;
		enum lock_verdict verdict = read_wait(own, thread, &query->wait);
		struct hotspot_heap_phase before = own->phase;
		own->phase = hotspot_heap_phase(vm, &own->threads.format, read_cache_bypass(job->cache));
		if (hotspot_heap_was_steady(before, own->phase)) {
			query->regs = verdict == LOCK_WAITING ? regs : query->regs;
			return verdict;
		}
		lock_wait_deinit(&query->wait);
		query->wait.runtime_image = own->libjvm_serial;
		if (own->phase.in_pause)
			break;
		read_cache_forget(job->cache);
	}
	return LOCK_UNREADABLE;
}

static void deinit(struct frame_reader *reader)
{
	hotspot_threads_deinit(&self(reader)->threads);
	cache_clear(&self(reader)->misses, &cache_of_costly_values);
	hotspot_locks_deinit(&self(reader)->locks);
}

void hotspot_locks_publish(struct capture_plan *plan, const struct hotspot_vm *vm, const struct image *libjvm)
{
	static const struct frame_reader_ops ops = { sizeof(struct lock_reader), .deinit = deinit,
						     .find_lock = find_lock };

	AUTO_FREE struct lock_reader *own = NEW(struct lock_reader);
	own->reader.ops = &ops;
	own->vm.layout = vm->layout;
	own->libjvm_serial = image_serial(libjvm);
	own->plan_version = plan->version;
	capture_plan_add_reader(plan, &own->reader);
}
