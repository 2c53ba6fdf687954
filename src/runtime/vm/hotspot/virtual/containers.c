#include "runtime/vm/hotspot/virtual/containers.h"

#include <math.h>

#include "base/hash.h"
#include "runtime/vm/hotspot/classes.h"

struct draw_sizes {
	uint32_t threads, containers, platform_threads, subtasks; // About how many are drawn at a time.
	uint32_t max_drawn;
	uint32_t max_bins; // Read at a time. A table does not shrink when its set does.
};

enum { ALL = HOTSPOT_MAX_DRAWN };

static const struct draw_sizes some = { 64, 32, 32, 2, 1024, 1024 },
			       everything = { ALL, ALL, ALL, ALL, ALL, 4 * ALL };

enum {
	MAX_CHAIN = 32,
	MAX_COUNTER_CELLS = 1024,
	MAX_NESTED_SCOPES = 16,
	MAX_OFFSETS = 1 << 12,
};

struct draw {
	struct hotspot_containers *containers;
	const struct hotspot_heap *heap;
	const struct draw_sizes *sizes;
	uint32_t scopes_offset; // In a Thread.
};

/* @param name A literal, which is known by its address. */
static uint32_t offset_in(const struct draw *draw, uint64_t class, const char *name)
{
	struct map *offsets = &draw->containers->offsets;
	if (offsets->count > MAX_OFFSETS)
		map_clear(offsets);
	uint64_t key = hash_bytes(&class, sizeof(class), (uintptr_t)name);
	if (!map_find(offsets, key))
		map_insert(offsets, key)->value = hotspot_object_field_offset(draw->heap->vm, class, name);
	return map_find(offsets, key)->value;
}

static uint32_t offset_of(const struct draw *draw, uint64_t object, const char *name)
{
	return offset_in(draw, hotspot_object_class(draw->heap->vm, draw->heap->format, object), name);
}

/* Gives 0 if the object has no such field. */
static uint64_t follow(const struct draw *draw, uint64_t object, const char *name)
{
	return hotspot_heap_follow(draw->heap, object, offset_of(draw, object, name));
}

static uint64_t read_long(const struct draw *draw, uint64_t object, const char *name)
{
	uint32_t offset = offset_of(draw, object, name);
	return offset ? memory_u64(draw->heap->vm->memory, object + offset) : 0;
}

static uint64_t follow_static(const struct draw *draw, uint64_t class, const char *name)
{
	uint64_t statics = hotspot_object_of_class(draw->heap->vm, draw->heap->format, class);
	return statics ? hotspot_heap_follow(draw->heap, statics, offset_in(draw, class, name)) : 0;
}

static struct hotspot_references array_in(const struct draw *draw, uint64_t object, const char *name)
{
	return hotspot_object_references(draw->heap->vm, draw->heap->format, follow(draw, object, name));
}

static uint64_t element(const struct draw *draw, struct hotspot_references array, uint64_t index)
{
	return hotspot_object_from_field(draw->heap->vm, draw->heap->format,
					 array.first_addr + index % array.count * array.size);
}

static uint64_t random_index(const struct draw *draw)
{
	draw->containers->draws++;
	return (uint32_t)hash_bytes(&draw->containers->draws, sizeof(draw->containers->draws), 0);
}

/* Each set is the keys of a ConcurrentHashMap. */
static double size_of(const struct draw *draw, uint64_t set)
{
	uint64_t map = follow(draw, set, "map"), size = read_long(draw, map, "baseCount");
	struct hotspot_references cells = array_in(draw, map, "counterCells");
	for (uint32_t i = 0; i < MIN(cells.count, MAX_COUNTER_CELLS); i++)
		size += read_long(draw, element(draw, cells, i), "value");
	return (double)MAX((int64_t)size, 0);
}

static void add_bin(const struct draw *draw, uint64_t node, double stands_for, struct hotspot_drawn *members)
{
	if (!node)
		return;
	node = follow(draw, node, "first") ?: node; // A bin that has become a tree.
	for (unsigned links = 0; node && links < MAX_CHAIN && members->count < draw->sizes->max_drawn;
	     links++) {
		struct drawn_object member = { follow(draw, node, "key"), stands_for };
		if (member.object)
			vec_push(members, member);
		node = follow(draw, node, "next");
	}
}

static struct hotspot_references bins_of(const struct draw *draw, uint64_t set)
{
	return array_in(draw, follow(draw, set, "map"), "table");
}

/* Draws about the given part of the set's members. Neighbouring bins hold threads that began together. */
static void draw_from(const struct draw *draw, struct drawn_object set, double part,
		      struct hotspot_drawn *members)
{
	struct hotspot_references bins = bins_of(draw, set.object);
	uint64_t count = (uint64_t)MIN(ceil(bins.count * MIN(part, 1)), draw->sizes->max_bins),
		 first = random_index(draw);
	for (uint64_t i = 0; i < count && members->count < draw->sizes->max_drawn; i++)
		add_bin(draw, element(draw, bins, (first + i * bins.count) / count),
			set.stands_for * bins.count / (double)count, members);
}

/* When a table doubles, a member keeps the low bits of its bin, and so its share. */
static void take_share(const struct draw *draw, uint64_t set, struct thread_share share,
		       struct hotspot_drawn *members)
{
	struct hotspot_references bins = bins_of(draw, set);
	for (uint64_t i = share.index; i < MIN(bins.count, draw->sizes->max_bins); i += share.count)
		add_bin(draw, element(draw, bins, i), 1, members);
}

static void draw_up_to(const struct draw *draw, struct drawn_object set, double wanted,
		       struct hotspot_drawn *members)
{
	double size = size_of(draw, set.object);
	if (size)
		draw_from(draw, set, wanted / size, members);
}

static void add_set(const struct draw *draw, struct drawn_object container, struct hotspot_drawn *sets)
{
	uint64_t owner = follow(draw, container.object, "flock") ?: container.object;
	uint64_t set = follow(draw, owner, "threads") ?: follow(draw, owner, "virtualThreads");
	if (set)
		vec_push(sets, (struct drawn_object){ set, container.stands_for });
}

/* A StructuredTaskScope is known only to the thread that opened it. */
static void add_scopes_of(const struct draw *draw, struct drawn_object thread, struct hotspot_drawn *sets)
{
	uint64_t scope = hotspot_heap_follow(draw->heap, thread.object, draw->scopes_offset);
	for (unsigned depth = 0; scope && depth < MAX_NESTED_SCOPES; depth++) {
		add_set(draw, (struct drawn_object){ scope, thread.stands_for }, sets);
		scope = follow(draw, scope, "previous");
	}
}

static void add_registered(const struct draw *draw, struct hotspot_drawn *sets)
{
	AUTO_FREE struct hotspot_drawn references = { 0 };
	uint64_t registry = follow_static(draw, draw->containers->registry_class, "CONTAINER_REGISTRY");
	draw_up_to(draw, (struct drawn_object){ registry, 1 }, draw->sizes->containers, &references);
	vec_for_each(weak, &references)
		add_set(draw,
			(struct drawn_object){ follow(draw, weak->object, "referent"), weak->stands_for },
			sets);
}

static void add_platform_scopes(const struct draw *draw, const struct hotspot_threads *threads,
				struct hotspot_drawn *sets)
{
	const struct hotspot_vm *vm = draw->heap->vm;
	struct hotspot_thread_list all = hotspot_threads_list(vm);
	uint64_t count = MIN(all.count, draw->sizes->platform_threads), first = random_index(draw);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t thread = hotspot_thread_at(vm, all, (first + i) % all.count);
		add_scopes_of(draw,
			      (struct drawn_object){ hotspot_thread_object(threads, vm, thread),
						     all.count / (double)count },
			      sets);
	}
}

/* Every thread gets the same chance, whichever set it is in. */
static void draw_across(const struct draw *draw, const struct hotspot_drawn *sets,
			struct hotspot_drawn *drawn)
{
	double all = 0;
	vec_for_each(set, sets)
		all += set->stands_for * size_of(draw, set->object);
	vec_for_each(set, sets) {
		if (all)
			draw_from(draw, *set, set->stands_for * draw->sizes->threads / all, drawn);
	}
}

/* Drops the platform threads. Subtasks are appended, and so get their own turn. */
static void add_subtasks(const struct draw *draw, struct hotspot_drawn *drawn)
{
	size_t kept = 0;
	for (size_t i = 0; i < drawn->count; i++) {
		struct drawn_object thread = drawn->items[i];
		if (!hotspot_is_virtual_thread(draw->heap, thread.object))
			continue;
		drawn->items[kept++] = thread;
		AUTO_FREE struct hotspot_drawn sets = { 0 };
		add_scopes_of(draw, thread, &sets);
		vec_for_each(set, &sets)
			draw_up_to(draw, *set,
				   drawn->count < draw->sizes->threads ? draw->sizes->threads
								       : draw->sizes->subtasks,
				   drawn);
	}
	drawn->count = kept;
}

void hotspot_containers_draw(struct hotspot_containers *containers, const struct hotspot_heap *heap,
			     const struct hotspot_threads *threads, struct thread_share share,
			     struct hotspot_drawn *drawn)
{
	struct draw draw = { containers, heap, share.count ? &everything : &some };
	// The class is initialised when the first virtual thread is made.
	if (!follow_static(&draw, heap->layout->thread_class, "DEFAULT_SCHEDULER"))
		return;
	const struct hotspot_wanted_class wanted[] = {
		{ "jdk/internal/vm/ThreadContainers", &containers->registry_class },
		{ "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer",
		  &containers->root_class },
	};
	hotspot_classes_find(heap->vm, wanted, ARRAY_SIZE(wanted), &containers->newest_class);
	draw.scopes_offset = offset_in(&draw, VM_STATIC(heap->vm, thread_class), "headStackableScopes");

	AUTO_FREE struct hotspot_drawn sets = { 0 };
	vec_push(&sets, (struct drawn_object){ follow_static(&draw, containers->root_class, "VTHREADS"), 1 });
	add_registered(&draw, &sets);
	add_platform_scopes(&draw, threads, &sets);
	if (share.count) {
		vec_for_each(set, &sets)
			take_share(&draw, set->object, share, drawn);
	} else {
		draw_across(&draw, &sets, drawn);
	}
	add_subtasks(&draw, drawn);
}

void hotspot_containers_deinit(struct hotspot_containers *containers)
{
	map_deinit(&containers->offsets);
}
