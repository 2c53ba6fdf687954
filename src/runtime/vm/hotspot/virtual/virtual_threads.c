#include "runtime/vm/hotspot/virtual/virtual_threads.h"

#include "runtime/vm/hotspot/classes.h"
#include "runtime/vm/hotspot/method.h"
#include "runtime/vm/hotspot/walker.h"

#define CHECK_INTERVAL_NS (5 * NS_PER_S)

/* Loading looks at every class of the JDK, and may fail for good, so each wait is twice the last. */
#define FIRST_LOAD_WAIT_NS NS_PER_MS

static bool load(struct hotspot_virtual_threads *virtual)
{
	const struct hotspot_vm *vm = virtual->vm;
	uint64_t now_ns = memory_now_ns(vm->memory);
	if (virtual->layout.thread_class || !vm->layout.virtual_thread.exists ||
	    now_ns < virtual->next_load_ns || !hotspot_threads_load(virtual->threads, vm))
		return virtual->layout.thread_class;
	virtual->load_wait_ns = 2 * virtual->load_wait_ns ?: FIRST_LOAD_WAIT_NS;
	virtual->next_load_ns = now_ns + virtual->load_wait_ns;
	if (!hotspot_continuation_layout_load(vm, &virtual->layout))
		return false;
	virtual->entry_method = hotspot_class_method(vm, virtual->layout.continuation_class, "enterSpecial");
	return true;
}

static void publish(struct hotspot_virtual_threads *virtual)
{
	hotspot_carriers_publish(&virtual->carriers, virtual->target->capture_plan, virtual->vm,
				 virtual->threads, &virtual->layout);
}

/* @return Whether that is news. */
static bool add_carrier(struct hotspot_virtual_threads *virtual, uint64_t thread)
{
	struct hotspot_carriers *carriers = &virtual->carriers;
	struct hotspot_carrier carrier = { thread, hotspot_thread_tid(virtual->vm, thread) };
	size_t at = 0;
	while (at < carriers->count && carriers->items[at].tid != carrier.tid &&
	       carriers->items[at].thread != thread)
		at++;
	bool is_known = at < carriers->count && carriers->items[at].tid == carrier.tid &&
			carriers->items[at].thread == thread;
	if (is_known || !carrier.tid || at == HOTSPOT_MAX_CARRIERS || !load(virtual))
		return false;
	carriers->items[at] = carrier;
	carriers->count = MAX(carriers->count, at + 1);
	return true;
}

static bool add_listed_carriers(struct hotspot_virtual_threads *virtual)
{
	const struct hotspot_vm *vm = virtual->vm;
	struct hotspot_thread_list all = hotspot_threads_list(vm);
	bool any = false;
	for (uint32_t i = 0; i < all.count; i++) {
		uint64_t thread = hotspot_thread_at(vm, all, i);
		uint64_t object = hotspot_thread_object(virtual->threads, vm, thread);
		if (hotspot_object_is(vm, &virtual->threads->format, object,
				      "jdk/internal/misc/CarrierThread"))
			any |= add_carrier(virtual, thread);
	}
	return any;
}

static bool drop_ended_carriers(struct hotspot_virtual_threads *virtual)
{
	CLEANUP(map_deinit) struct map living = { 0 };
	struct hotspot_thread_list all = hotspot_threads_list(virtual->vm);
	for (uint32_t i = 0; i < all.count; i++)
		map_insert(&living, hotspot_thread_at(virtual->vm, all, i));

	struct hotspot_carriers *carriers = &virtual->carriers;
	size_t count = carriers->count, kept = 0;
	vec_for_each(carrier, carriers) {
		if (map_find(&living, carrier->thread) &&
		    hotspot_thread_tid(virtual->vm, carrier->thread) == carrier->tid)
			carriers->items[kept++] = *carrier;
	}
	carriers->count = kept;
	return kept < count;
}

void hotspot_virtual_threads_poll(struct hotspot_virtual_threads *virtual)
{
	const struct hotspot_vm *vm = virtual->vm;
	uint64_t now_ns = memory_now_ns(vm->memory);
	bool has_news = false;
	if (!virtual->has_listed && vm->layout.virtual_thread.exists) {
		virtual->has_listed = true;
		has_news = hotspot_threads_load(virtual->threads, vm) && add_listed_carriers(virtual);
	} else if (virtual->carriers.count && now_ns >= virtual->next_check_ns) {
		virtual->next_check_ns = now_ns + CHECK_INTERVAL_NS;
		has_news = drop_ended_carriers(virtual);
	}
	if (has_news)
		publish(virtual);
}

static size_t count_carried_frames(const struct walk *walk)
{
	for (size_t i = walk->first_frame; i < walk->frames->count; i++) {
		const struct frame *frame = &walk->frames->items[i];
		const struct function *function = frame->kind == FRAME_CODE	? frame->code->function
						  : frame->kind == FRAME_SOURCE ? frame->function
										: NULL;
		if (function && hotspot_is_continuation_method(function, "enterSpecial"))
			return i - walk->first_frame;
	}
	return 0;
}

void hotspot_virtual_threads_end_walk(struct hotspot_virtual_threads *virtual, struct walk *walk,
				      bool carries)
{
	const struct hotspot_virtual_copy *copy = hotspot_carried_in(&walk->event->sample);
	if (copy && copy->thread.id)
		walk_set_virtual_thread(walk, &(struct virtual_thread){ copy->thread.id, copy->thread.name,
									count_carried_frames(walk) });
	if (copy || !carries || walk->event->sample.capture_missed)
		return;
	pid_t tid = process_own_tid(walk->process, walk->event->tid);
	if (add_carrier(virtual, hotspot_threads_find(virtual->threads, virtual->vm, tid)))
		publish(virtual);
}

uint32_t hotspot_virtual_threads_push_entry(struct hotspot_virtual_threads *virtual, struct walk *walk)
{
	struct hotspot_vm *vm = virtual->vm;
	const struct hotspot_method *method =
		load(virtual) ? hotspot_method_now(vm, virtual->entry_method, walk->event->time_ns) : NULL;
	if (!method)
		return 0;
	walk_push_source(walk, method->function, 0, (struct tier){ CODE_STUB, "native wrapper" });
	return VM_GET(vm, VM_GET(vm, virtual->entry_method, method_code), blob_frame_words) * WORD;
}

bool hotspot_virtual_threads_sample(struct hotspot_virtual_threads *virtual, struct walk *walk)
{
	return !load(virtual) || hotspot_unmounted_sample(&virtual->unmounted, virtual->vm, virtual->threads,
							  &virtual->layout, walk);
}

void hotspot_virtual_threads_deinit(struct hotspot_virtual_threads *virtual)
{
	virtual->carriers.count = 0;
	publish(virtual);
	hotspot_unmounted_deinit(&virtual->unmounted);
}
