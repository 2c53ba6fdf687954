#include "runtime/vm/hotspot/virtual/carriers.h"

enum { MAX_THREAD_SIZE = 16 << 10, MAX_ENTRY_HEAD = 4 * WORD, READ_ATTEMPTS = 2 };

/* A ContinuationEntry lies at the stack pointer of enterSpecial. The JVM describes neither of these. */
struct entry_offsets {
	uint32_t in_thread; // Of the pointer to it.
	uint32_t continuation; // In it.
};

struct carrier_reader {
	struct frame_reader reader;
	struct hotspot_vm vm; // Only its layout and its memory.
	struct hotspot_threads threads; // Only its offsets.
	struct hotspot_continuation_layout layout;
	struct hotspot_carriers carriers;

	// What each copy of the reader finds out.
	struct hotspot_heap_phase phase; // At the end of its last capture.
	struct entry_offsets entry;
	uint64_t task_class;
	uint32_t task_thread;
};

static void copy_deinit(void *copy)
{
	hotspot_virtual_copy_deinit(copy);
}

static const struct attachment_type copy_type = { sizeof(struct hotspot_virtual_copy), copy_deinit };

static struct carrier_reader *self(const struct frame_reader *reader)
{
	return container_of(reader, struct carrier_reader, reader);
}

static uint64_t carrier_of(const struct carrier_reader *own, pid_t own_tid)
{
	vec_for_each(carrier, &own->carriers) {
		if (carrier->tid == own_tid)
			return carrier->thread;
	}
	return 0;
}

static bool is_for(const struct frame_reader *reader, pid_t own_tid)
{
	return carrier_of(self(reader), own_tid);
}

/*
 * It is what a member of the JavaThread points to on the stack, and has the continuation after a null link
 * to an outer entry. For a moment, other members may point there too.
 */
static struct entry_offsets find_entry(const struct hotspot_vm *vm, uint64_t carrier, uint64_t continuation)
{
	uint64_t end = VM_GET(vm, carrier, thread_stack_end), size = VM_GET(vm, carrier, thread_stack_size);
	struct entry_offsets found = { 0 };
	for (uint32_t member = 0; member < MIN(vm->layout.thread_size, MAX_THREAD_SIZE); member += WORD) {
		uint64_t entry = memory_u64(vm->memory, carrier + member);
		for (uint32_t at = WORD; entry < end && end - entry < size && at < MAX_ENTRY_HEAD;
		     at += WORD) {
			if (memory_u64(vm->memory, entry + at) != continuation ||
			    memory_u64(vm->memory, entry + at - WORD))
				continue;
			if (found.in_thread)
				return (struct entry_offsets){ 0 };
			found = (struct entry_offsets){ member, at };
		}
	}
	return found;
}

/* In JDK 21, a virtual thread takes on its carrier's identity while it parks. Its task still knows it. */
static uint64_t thread_of(struct carrier_reader *own, const struct hotspot_heap *heap, uint64_t carrier,
			  uint64_t continuation)
{
	const struct hotspot_vm *vm = heap->vm;
	uint64_t current = hotspot_object_from_root(vm, heap->format, VM_GET(vm, carrier, virtual_thread));
	if (hotspot_is_virtual_thread(heap, current) || !continuation)
		return current;
	uint64_t task = hotspot_heap_follow(heap, continuation, own->layout.task);
	uint64_t class = hotspot_object_class(vm, heap->format, task);
	if (class != own->task_class) {
		own->task_class = class;
		own->task_thread = hotspot_object_field_offset(vm, class, "val$vthread")
					   ?: hotspot_object_field_offset(vm, class, "arg$1");
	}
	return hotspot_heap_follow(heap, task, own->task_thread);
}

/* @return False if the JavaThread is no longer this thread's. */
static bool copy_carried(struct carrier_reader *own, pid_t own_tid, struct hotspot_virtual_copy *copy)
{
	const struct hotspot_vm *vm = &own->vm;
	const struct hotspot_heap heap = { vm, &own->threads.format, &own->layout };
	uint64_t carrier = carrier_of(own, own_tid);
	uint64_t object = hotspot_thread_object(&own->threads, vm, carrier);
	if (!object || hotspot_thread_tid(vm, carrier) != own_tid)
		return false;

	uint64_t continuation = hotspot_heap_follow(&heap, object, own->layout.carried);
	uint64_t thread = thread_of(own, &heap, carrier, continuation);
	if (hotspot_is_virtual_thread(&heap, thread))
		hotspot_virtual_copy_thread(copy, &heap, thread);

	// Where one continuation runs another, the sample may be in either.
	if (!continuation || hotspot_heap_follow(&heap, continuation, own->layout.outer))
		return true;
	hotspot_virtual_copy_frames(copy, &heap, continuation);
	if (!own->entry.in_thread)
		own->entry = find_entry(vm, carrier, continuation);
	copy->entry_sp = own->entry.in_thread ? memory_u64(vm->memory, carrier + own->entry.in_thread) : 0;
	return true;
}

/* Two virtual threads may have the same innermost frames, which is all that the capturer compares. */
static bool is_of_sample(const struct carrier_reader *own, const struct hotspot_virtual_copy *copy,
			 const struct capture_job *job)
{
	uint64_t remote_addr = copy->entry_sp + own->entry.continuation, then;
	return !copy->entry_sp || !sample_read_stack(&job->event->sample, remote_addr, &then) ||
	       then == memory_u64(job->memory, remote_addr);
}

/* A thread in native code does not hold up the collector, so objects may move though it stands still. */
static bool read_carried(struct frame_reader *reader, struct capture_job *job)
{
	struct carrier_reader *own = self(reader);
	own->vm.memory = job->memory;
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		struct hotspot_virtual_copy copy = { 0 };
		bool is_carrier = copy_carried(own, job->own_tid, &copy);
		struct hotspot_heap_phase before = own->phase;
		own->phase =
			hotspot_heap_phase(&own->vm, &own->threads.format, read_cache_bypass(job->cache));
		if (hotspot_heap_was_steady(before, own->phase) && is_of_sample(own, &copy, job)) {
			if (is_carrier)
				capture_attach(job, &copy_type, xmemdup(&copy, sizeof(copy)), 1);
			return is_carrier;
		}
		hotspot_virtual_copy_deinit(&copy);
		read_cache_forget(job->cache);
	}
	job->failed = true;
	return true;
}

void hotspot_carriers_publish(const struct hotspot_carriers *carriers, struct capture_plan *plan,
			      const struct hotspot_vm *vm, const struct hotspot_threads *threads,
			      const struct hotspot_continuation_layout *layout)
{
	static const struct frame_reader_ops ops = { sizeof(struct carrier_reader), read_carried,
						     .is_for = is_for };

	if (!carriers->count) {
		capture_plan_remove_reader(plan, &ops);
		return;
	}
	AUTO_FREE struct carrier_reader *own = NEW(struct carrier_reader);
	own->reader.ops = &ops;
	own->vm.layout = vm->layout;
	own->threads =
		(struct hotspot_threads){ threads->format, threads->name_offset, threads->peer_offset };
	own->layout = *layout;
	own->carriers = *carriers;
	capture_plan_add_reader(plan, &own->reader);
}

const struct hotspot_virtual_copy *hotspot_carried_in(const struct sample_event *sample)
{
	return sample_attachment(sample, &copy_type).items;
}
