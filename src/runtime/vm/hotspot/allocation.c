#include "runtime/vm/hotspot/allocation.h"

#include "os/proc.h"
#include "runtime/vm/hotspot/hotspot.h"
#include "runtime/vm/hotspot/names.h"
#include "runtime/vm/hotspot/probes.h"
#include "runtime/vm/hotspot/tlab_credit.h"

enum { MAX_CLASSES = 1 << 16, MAX_THREADS = 1 << 16 };

/* More than an array of 2^31 longs, which is the largest object. */
#define MAX_SIZE (UINT64_C(1) << 35)

/* A collection since the hit may have unloaded the class, but hardly one that an earlier hit had too. */
static char *class_name_at(struct hotspot *jvm, uint64_t class, uint64_t time_ns)
{
	const struct hotspot_vm *vm = &jvm->vm;
	if (cache_count(&jvm->allocation.names) >= MAX_CLASSES)
		cache_clear(&jvm->allocation.names, &cache_of_costly_values);
	uint64_t symbol = VM_GET(vm, class, class_name);
	struct map_entry *seen = cache_insert(&jvm->allocation.names, class);
	bool is_sure =
		seen->value == symbol || time_ns >= hotspot_validity_begin(&vm->collections, time_ns).from_ns;
	seen->value = symbol;
	AUTO_FREE char *name = is_sure ? hotspot_symbol(vm, symbol) : NULL;
	return name ? hotspot_class_name(name) : NULL;
}

struct thread_credit {
	pid_t tid;
	struct tlab_credit credit;
};

static bool is_alive(const void *thread)
{
	return proc_exists(((const struct thread_credit *)thread)->tid);
}

static const struct cache_policy credit_policy = { CACHE_LONG_IDLE_NS, free, is_alive };

static struct tlab_credit *credit_of(struct hotspot_allocation *allocation, pid_t tid)
{
	if (cache_count(&allocation->credits) >= MAX_THREADS)
		cache_clear(&allocation->credits, &credit_policy);
	struct map_entry *entry = cache_insert(&allocation->credits, (uint32_t)tid);
	struct thread_credit *thread = entry->pointer = entry->pointer ?: NEW(struct thread_credit);
	thread->tid = tid;
	return &thread->credit;
}

static uint64_t size_argument(const struct probe_hit *hit, unsigned index)
{
	return MIN(probe_argument(hit->event, index), MAX_SIZE);
}

/* @param bytes For all the calls that the hit stands for. */
static void add(struct hotspot *jvm, const struct probe_hit *hit, double bytes)
{
	AUTO_FREE char *name = class_name_at(jvm, probe_argument(hit->event, 0), hit->event->time_ns);
	target_add_allocation(jvm->target, hit, (uint64_t)(bytes / hit->calls), name);
	cache_expire(&jvm->allocation.names, &cache_of_costly_values, hit->event->time_ns);
	cache_expire(&jvm->allocation.credits, &credit_policy, hit->event->time_ns);
}

/* (class, object, size of the TLAB, size of the object, thread) */
static void on_new_tlab(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot *jvm = hotspot_of(runtime);
	struct tlab_credit *credit = credit_of(&jvm->allocation, hit->event->tid);
	add(jvm, hit, tlab_credit_new_tlab(credit, size_argument(hit, 3), size_argument(hit, 2), hit->calls));
}

/* (class, object, size, thread) */
static void on_outside_tlab(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot *jvm = hotspot_of(runtime);
	struct tlab_credit *credit = credit_of(&jvm->allocation, hit->event->tid);
	add(jvm, hit, tlab_credit_outside(credit, size_argument(hit, 2), hit->calls));
}

/* Both functions tell the flight recorder, and are called whether it runs or not. */
static const struct probe probes[] = {
	{
		SOURCE_ALLOC,
		"allocations in a new TLAB",
		{ "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP",
		  "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP" },
		on_new_tlab,
		hotspot_is_java_thread,
	},
	{
		SOURCE_ALLOC,
		"allocations outside a TLAB",
		{ "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP",
		  "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP" },
		on_outside_tlab,
		hotspot_is_java_thread,
	},
};

static void tell_what_is_missed(const struct hotspot *jvm)
{
	struct hotspot_vm_flag use_tlab = hotspot_vm_find_flag(&jvm->vm, "UseTLAB");
	if (use_tlab.value_addr && !use_tlab.on)
		target_note(jvm->target, NOTE_WARNING,
			    "JVM %d has no TLABs, so -e alloc misses most of its bytes; start it without "
			    "-XX:-UseTLAB",
			    jvm->target->process->pid);
	else if (jvm->vm.layout.jdk == 8 && hotspot_vm_find_flag(&jvm->vm, "FastTLABRefill").on &&
		 hotspot_vm_find_flag(&jvm->vm, "TieredCompilation").on)
		target_note(
			jvm->target, NOTE_INFO,
			"-e alloc misses what JVM %d allocates in code that C1 compiled, as in its warm-up; "
			"start it with -XX:-FastTLABRefill",
			jvm->target->process->pid);
}

void hotspot_allocation_arm(struct hotspot *jvm)
{
	if (!target_wants(jvm->target, SOURCE_ALLOC))
		return;
	tell_what_is_missed(jvm);
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(jvm->target->process->pid, &tids);
	vec_for_each(tid, &tids)
		credit_of(&jvm->allocation, *tid)->had_tlab = true;
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		hotspot_arm_probe(jvm, &probes[i], NULL);
}

void hotspot_allocation_deinit(struct hotspot_allocation *allocation)
{
	cache_clear(&allocation->credits, &credit_policy);
	cache_clear(&allocation->names, &cache_of_costly_values);
}
