#include "runtime/vm/hotspot/cache_space.h"

#include <inttypes.h>

#include "base/text.h"
#include "runtime/vm/hotspot/hotspot.h"

#define LOOK_INTERVAL_NS (500 * NS_PER_MS)

enum {
	MAX_NAME_DISTANCE = 16 * WORD,
	MAX_HEAP_NAME = 64,
};

/* Tiered compilation waits the longer, the fuller the cache is: by now, seven times as long as usual. */
enum { NEARLY_FULL_PERCENT = 75 };

/* CompileBroker::_should_compile_new_jobs */
enum { COMPILERS_STOPPED, COMPILERS_RUNNING, COMPILERS_SHUT_DOWN };

/* The last members of a CodeHeap since JDK 9. They are not described, so they are found by the name. */
struct code_heap_tail {
	uint64_t free_segments; // Of those that have been used.
	uint32_t free_blocks;
	uint64_t peak_size;
	uint64_t name_addr;
	uint32_t type, blobs, methods, adapters, times_full;
};

struct cache_usage {
	uint64_t size, used;
	char *full_heap; // The name of the first part that has been full, or NULL.
	uint64_t full_heap_size;
};

/* @return Its name, for the caller to free, or NULL. */
static char *read_tail(const struct hotspot_vm *vm, uint64_t from, struct code_heap_tail *tail)
{
	for (uint64_t at = from; at < from + MAX_NAME_DISTANCE; at += WORD) {
		AUTO_FREE char *name = memory_read(vm->memory, at, tail, sizeof(*tail))
					       ? memory_string(vm->memory, tail->name_addr, MAX_HEAP_NAME)
					       : NULL;
		if (name && (text_after(name, "CodeHeap '") || strcmp(name, "CodeCache") == 0))
			return TAKE(name);
	}
	return NULL;
}

static void add_heap(struct cache_usage *usage, const struct hotspot_vm *vm,
		     const struct hotspot_code_heap *heap)
{
	usage->size += heap->end - heap->start;

	// The number of segments that have been used follows their size.
	uint64_t top_addr = heap->address + vm->layout.heap_segment_shift.offset + WORD;
	struct code_heap_tail tail;
	AUTO_FREE char *name = vm->layout.only_code_heap.exists ? NULL : read_tail(vm, top_addr, &tail);
	if (!name)
		return;
	uint64_t top = memory_u64(vm->memory, top_addr);
	usage->used += (top - MIN(top, tail.free_segments)) << heap->segment_shift;
	if (tail.times_full && !usage->full_heap) {
		usage->full_heap = TAKE(name);
		usage->full_heap_size = heap->end - heap->start;
	}
}

static uint32_t read_int(const struct hotspot *jvm, const char *symbol, uint32_t fallback)
{
	uint64_t address = hotspot_address_of(jvm, symbol);
	uint32_t value;
	return address && memory_read(jvm->vm.memory, address, &value, sizeof(value)) ? value : fallback;
}

static const char *describe_full(const struct hotspot *jvm)
{
	switch (read_int(jvm, "_ZN13CompileBroker24_should_compile_new_jobsE", COMPILERS_RUNNING)) {
	case COMPILERS_STOPPED:
		return "full, so compilation has stopped";
	case COMPILERS_SHUT_DOWN:
		return "full, so compilation is off for good";
	default:
		return "has been full, which stopped compilation";
	}
}

static void mark(const struct hotspot *jvm, const struct cache_usage *usage, const char *reason)
{
	AUTO_FREE char *size = xasprintf("%" PRIu64, usage->full_heap_size ?: usage->size);
	struct label labels[] = { { LABEL_REASON, reason },
				  { LABEL_SIZE, size },
				  { LABEL_HEAP, usage->full_heap } };
	target_mark(jvm->target,
		    &(struct marker){ MARKER_CODE_CACHE, memory_now_ns(jvm->vm.memory),
				      .labels = { labels, ARRAY_SIZE(labels) - !usage->full_heap } });
}

static enum cache_shortage shortage_of(const struct hotspot *jvm, const struct cache_usage *usage)
{
	// The second is JDK 8's count.
	if (usage->full_heap || read_int(jvm, "_ZN9CodeCache19_codemem_full_countE", 0))
		return CACHE_FULL;
	return usage->used > usage->size / 100 * NEARLY_FULL_PERCENT ? CACHE_NEARLY_FULL : CACHE_HAS_ROOM;
}

void hotspot_cache_space_poll(struct hotspot *jvm, bool last)
{
	struct hotspot_cache_space *space = &jvm->cache_space;
	if (space->period != jvm->target->period)
		*space = (struct hotspot_cache_space){ .period = jvm->target->period };
	uint64_t now_ns = memory_now_ns(jvm->vm.memory);
	if (space->marked == CACHE_FULL || (now_ns < space->next_look_ns && !last))
		return;
	space->next_look_ns = now_ns + LOOK_INTERVAL_NS;

	struct cache_usage usage = { 0 };
	vec_for_each(heap, &jvm->vm.heaps)
		add_heap(&usage, &jvm->vm, heap);
	enum cache_shortage shortage = shortage_of(jvm, &usage);
	if (shortage > space->marked) {
		space->marked = shortage;
		mark(jvm, &usage, shortage == CACHE_FULL ? describe_full(jvm) : "nearly full");
	}
	free(usage.full_heap);
}
