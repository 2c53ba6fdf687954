#include "runtime/announced/gdb_jit/registry.h"

#include "base/clock.h"
#include "base/hash.h"

/* An entry that is freed and made again at one address leaves the descriptor as it was. */
#define WALK_INTERVAL_NS NS_PER_S

enum {
	INTERFACE_VERSION = 1,
	MAX_OBJECTS = 1 << 20,
	MAX_OBJECT_SIZE = 64 << 20,
	MAX_HASHED_SIZE = 16 << 10,
	MAX_BYTES_IN_A_WALK = 512 << 20
};

struct list_entry {
	uint64_t next, previous, address, size;
};

/* The objects that one walk found, newest first. */
struct fresh {
	VEC(struct registry_object *) objects;
	struct map entries;
};

uint64_t registry_find(const struct mapping *mapping)
{
	struct symbol symbol;
	if (!mapping->image || !image_find_symbol(mapping->image, "__jit_debug_descriptor", true, &symbol))
		return 0;
	return symbol.elf_vaddr + mapping->bias;
}

static struct claim claim_over(const struct registry *registry, const struct code *code, uint64_t absent_ns,
			       uint64_t present_ns)
{
	return (struct claim){ .untimed = true,
			       .start = code->start,
			       .size = code->size,
			       .since_ns = present_ns,
			       .earliest_ns =
				       time_before(absent_ns, registry->target->options->late_window_ns) };
}

void registry_claim(struct registry_object *object, struct code *code)
{
	struct claim claim = claim_over(object->registry, code, object->absent_ns, object->present_ns);
	claim.code = code;
	target_claim(object->registry->target, &claim);
	vec_push(&object->ranges, (struct registry_range){ code->start, code->shared.serial });
}

static void object_destroy(struct registry_object *object)
{
	vec_free(&object->ranges);
	free(object);
}

static void retire(struct registry *registry, struct registry_object *object, uint64_t now_ns)
{
	vec_for_each(range, &object->ranges) {
		const struct claim *newest =
			code_map_find(registry->target->code_map, range->start, UINT64_MAX).before;
		if (!newest || !newest->code || newest->code->shared.serial != range->serial)
			continue;
		struct claim claim = claim_over(registry, newest->code, registry->looked_ns, now_ns);
		claim.kind = CLAIM_VACATED;
		target_claim(registry->target, &claim);
	}
	object_destroy(object);
}

static uint64_t hash_object(const uint8_t *bytes, uint64_t size)
{
	return bytes ? hash_bytes(bytes, MIN(size, MAX_HASHED_SIZE), 0) : 0;
}

/* An object of the same size can be given the memory of one that was freed. */
static bool is_overwritten(const struct registry_object *object)
{
	struct memory *memory = object->registry->target->process->memory;
	AUTO_FREE uint8_t *bytes =
		object->hash ? memory_copy(memory, object->address, MIN(object->size, MAX_HASHED_SIZE))
			     : NULL;
	return bytes && hash_object(bytes, object->size) != object->hash;
}

bool registry_still_lists(const struct registry_object *object)
{
	const struct registry *registry = object->registry;
	struct memory *memory = registry->target->process->memory;
	memory_forget(memory);
	struct list_entry entry;
	if (!memory_read(memory, object->entry, &entry, sizeof(entry)))
		return false;
	// Erlang 25 leaves the first entry's link to its predecessor unset.
	bool is_linked = memory_u64(memory, registry->descriptor + 2 * sizeof(uint64_t)) == object->entry ||
			 memory_u64(memory, entry.previous) == object->entry;
	return is_linked && entry.address == object->address && entry.size == object->size &&
	       !is_overwritten(object);
}

/* Notes the entries that are listed, and collects the new ones. False if the list changed under the walk. */
static bool walk_list(struct registry *registry, struct fresh *fresh)
{
	struct memory *memory = registry->target->process->memory;
	struct list_entry entry;
	uint64_t previous = 0, count = 0;
	bool is_old = false; // New entries go to the front, so all that follow an old one are old.
	for (uint64_t at = registry->head[2]; at; previous = at, at = entry.next) {
		if (++count > MAX_OBJECTS || !memory_read(memory, at, &entry, sizeof(entry)) ||
		    (previous && entry.previous != previous))
			return false;
		struct registry_object *known = map_get(&registry->objects, at);
		if (known && known->address == entry.address && known->size == entry.size &&
		    (is_old || !is_overwritten(known))) {
			is_old = true;
			known->last_walk = registry->walk_count;
		} else if (!map_insert(&fresh->entries, at)->value++) {
			struct registry_object object = { registry, at, entry.address, entry.size,
							  .last_walk = registry->walk_count };
			vec_push(&fresh->objects, xmemdup(&object, sizeof(object)));
		}
	}
	return true;
}

static void retire_unlisted(struct registry *registry, uint64_t now_ns)
{
	AUTO_VEC(uint64_t) gone = { 0 };
	map_for_each(entry, &registry->objects) {
		if (((struct registry_object *)entry->pointer)->last_walk != registry->walk_count)
			vec_push(&gone, map_key(entry));
	}
	vec_for_each(at, &gone)
		retire(registry, map_remove(&registry->objects, *at), now_ns);
}

/* Oldest first: a JIT may leave an object listed whose addresses a newer one has taken. */
static void admit(struct registry *registry, const struct fresh *fresh, uint64_t now_ns,
		  void (*on_new)(struct registry_object *, uint8_t *))
{
	uint64_t total = 0;
	for (size_t i = fresh->objects.count; i-- > 0;) {
		struct registry_object *object = fresh->objects.items[i],
				       *replaced = map_get(&registry->objects, object->entry);
		if (replaced)
			retire(registry, replaced, now_ns);
		map_insert(&registry->objects, object->entry)->pointer = object;
		object->absent_ns = registry->looked_ns;
		object->present_ns = now_ns;
		total += MIN(object->size, MAX_OBJECT_SIZE);
		bool fits = object->size <= MAX_OBJECT_SIZE && total <= MAX_BYTES_IN_A_WALK;
		uint8_t *bytes =
			fits ? memory_copy(registry->target->process->memory, object->address, object->size)
			     : NULL;
		object->hash = hash_object(bytes, object->size);
		if (bytes)
			on_new(object, bytes);
	}
}

void registry_poll(struct registry *registry, void (*on_new)(struct registry_object *object, uint8_t *bytes))
{
	uint64_t head[ARRAY_SIZE(registry->head)], before_ns = clock_now_ns();
	if (!memory_read_uncached(registry->target->process->memory, registry->descriptor, head,
				  sizeof(head)) ||
	    (uint32_t)head[0] != INTERFACE_VERSION)
		return;

	const struct registry_object *newest = map_get(&registry->objects, head[2]);
	if (memcmp(head, registry->head, sizeof(head)) != 0 || (newest && is_overwritten(newest)) ||
	    before_ns - registry->walked_ns >= WALK_INTERVAL_NS) {
		struct fresh fresh = { 0 };
		memcpy(registry->head, head, sizeof(head));
		registry->walk_count++;
		bool whole = walk_list(registry, &fresh);
		uint64_t now_ns = clock_now_ns();
		if (whole)
			retire_unlisted(registry, now_ns);
		admit(registry, &fresh, now_ns, on_new);
		vec_free(&fresh.objects);
		map_deinit(&fresh.entries);
		registry->walked_ns = now_ns;
	}
	registry->looked_ns = before_ns;
}

void registry_deinit(struct registry *registry)
{
	map_for_each(entry, &registry->objects)
		object_destroy(entry->pointer);
	map_deinit(&registry->objects);
}
