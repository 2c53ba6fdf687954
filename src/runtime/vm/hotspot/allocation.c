#include "runtime/vm/hotspot/allocation.h"

#include "runtime/vm/hotspot/names.h"
#include "runtime/vm/hotspot/probes.h"

enum { MAX_CLASSES = 1 << 16 };

/* Both functions tell the flight recorder, and are called whether it runs or not. They begin alike. */
enum { ARGUMENT_CLASS, ARGUMENT_OBJECT, ARGUMENT_SIZE };

/* More than an array of 2^31 longs, which is the largest object. */
#define MAX_BYTES (UINT64_C(1) << 35)

/* A collection since the hit may have unloaded the class, but hardly one that an earlier hit had too. */
static char *class_name_at(struct hotspot *jvm, uint64_t class, uint64_t time_ns)
{
	const struct hotspot_vm *vm = &jvm->vm;
	if (jvm->allocated_classes.count >= MAX_CLASSES)
		map_clear(&jvm->allocated_classes);
	uint64_t symbol = VM_GET(vm, class, class_name);
	struct map_entry *seen = map_insert(&jvm->allocated_classes, class);
	bool is_sure =
		seen->value == symbol || time_ns >= hotspot_validity_begin(&vm->collections, time_ns).from_ns;
	seen->value = symbol;
	AUTO_FREE char *name = is_sure ? hotspot_symbol(vm, symbol) : NULL;
	return name ? hotspot_class_name(name) : NULL;
}

/* The size is that of the new TLAB, or else of the object. */
static void on_allocation(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot *jvm = hotspot_of(runtime);
	uint64_t bytes = probe_argument(hit->event, ARGUMENT_SIZE);
	AUTO_FREE char *name =
		class_name_at(jvm, probe_argument(hit->event, ARGUMENT_CLASS), hit->event->time_ns);
	if (bytes <= MAX_BYTES)
		target_add_allocation(jvm->target, hit, bytes, name);
}

static const struct probe probes[] = {
	{
		SOURCE_ALLOC,
		"allocations in a new TLAB",
		{ "_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP",
		  "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP" },
		on_allocation,
		hotspot_is_java_thread,
	},
	{
		SOURCE_ALLOC,
		"allocations outside a TLAB",
		{ "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP",
		  "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP" },
		on_allocation,
		hotspot_is_java_thread,
	},
};

void hotspot_allocation_arm(struct hotspot *jvm)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		hotspot_arm_probe(jvm, &probes[i], NULL);
}
