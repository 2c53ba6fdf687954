#include "runtime/vm/hotspot/pauses/counters.h"

#include "base/text.h"

enum { MAX_COUNTERS = 2048, MAX_TEXT = 64 };

/* These two are the same in every JDK, whose tools read the files of the others. */
struct counters_header {
	uint32_t magic;
	uint8_t byte_order, major_version, minor_version, is_ready;
	uint32_t used, overflow;
	uint64_t changed_ticks;
	uint32_t first_offset, count;
};

struct counter_header {
	uint32_t size, name_offset, length;
	uint8_t type, flags, unit, variability;
	uint32_t value_offset;
};

/* Where the counter of that name has its value, which is a string or 64 bits. 0 if there is none. */
static uint64_t find(const struct hotspot_vm *vm, const char *name)
{
	uint64_t at = VM_STATIC(vm, counters);
	struct counters_header all;
	if (!at || !memory_read(vm->memory, at, &all, sizeof(all)))
		return 0;
	at += all.first_offset;
	struct counter_header counter;
	size_t size = MIN(strlen(name) + 1, MAX_TEXT);
	for (uint32_t left = MIN(all.count, MAX_COUNTERS);
	     left && memory_read(vm->memory, at, &counter, sizeof(counter)); left--, at += counter.size) {
		char found[MAX_TEXT];
		if (memory_read(vm->memory, at + counter.name_offset, found, size) &&
		    memcmp(found, name, size) == 0)
			return at + counter.value_offset;
	}
	return 0;
}

static uint64_t find_of_collector(const struct hotspot_vm *vm, unsigned index, const char *part)
{
	AUTO_FREE char *name = xasprintf("sun.gc.collector.%u.%s", index, part);
	return find(vm, name);
}

static char *read_text(struct memory *memory, uint64_t address)
{
	return address ? memory_string(memory, address, MAX_TEXT) : NULL;
}

static void cut_suffix(char *text, const char *suffix)
{
	if (text_ends_with(text, suffix))
		text[strlen(text) - strlen(suffix)] = '\0';
}

static struct hotspot_collector find_collector(const struct hotspot_vm *vm, unsigned index)
{
	// Shenandoah counts its concurrent phases along with its pauses.
	AUTO_FREE char *name = read_text(vm->memory, find_of_collector(vm, index, "name"));
	if (!name || text_after(name, "Shenandoah"))
		return (struct hotspot_collector){ 0 };
	cut_suffix(name, " pauses");
	cut_suffix(name, " collection");
	return (struct hotspot_collector){
		.name = TAKE(name),
		.counter = { find_of_collector(vm, index, "invocations"),
			     find_of_collector(vm, index, "time") },
		.begin_addr = find_of_collector(vm, index, "lastEntryTime"),
		.end_addr = find_of_collector(vm, index, "lastExitTime"),
	};
}

bool hotspot_counters_find(struct hotspot_counters *counters, const struct hotspot_vm *vm)
{
	uint64_t header = VM_STATIC(vm, counters);
	if (header && !memory_u8(vm->memory, header + offsetof(struct counters_header, is_ready)))
		return false;
	*counters = (struct hotspot_counters){
		.safepoints = { find(vm, "sun.rt.safepoints"), find(vm, "sun.rt.safepointTime") },
		.cause_addr = find(vm, "sun.gc.cause"),
		.last_cause_addr = find(vm, "sun.gc.lastCause"),
	};
	for (unsigned i = 0; i < MAX_COLLECTORS; i++) {
		counters->collectors[i] = find_collector(vm, i);
		counters->has_collectors |= counters->collectors[i].name != NULL;
	}
	return true;
}

void hotspot_counters_deinit(struct hotspot_counters *counters)
{
	for (size_t i = 0; i < MAX_COLLECTORS; i++)
		free(counters->collectors[i].name);
	free(counters->cause);
	free(counters->last_cause);
}

struct pause_sum pause_counter_read(struct pause_counter counter, struct memory *memory)
{
	if (!counter.count_addr)
		return (struct pause_sum){ 0 };
	return (struct pause_sum){ memory_u64(memory, counter.count_addr),
				   memory_u64(memory, counter.duration_addr) };
}

static void read_collector(struct hotspot_collector *collector, struct memory *memory)
{
	collector->ended = pause_counter_read(collector->counter, memory);
	collector->begin_ns = memory_u64(memory, collector->begin_addr);
	collector->end_ns = memory_u64(memory, collector->end_addr);
	if (hotspot_collector_is_pausing(collector) && collector->ended.count)
		collector->ended.count--;
}

static void read_cause(char **cause, struct memory *memory, uint64_t address)
{
	AUTO_FREE char *text = read_text(memory, address);
	free(*cause);
	*cause = text && strcmp(text, "No GC") != 0 ? TAKE(text) : NULL;
}

void hotspot_counters_read(struct hotspot_counters *counters, struct memory *memory)
{
	for (size_t i = 0; i < MAX_COLLECTORS; i++) {
		if (counters->collectors[i].name)
			read_collector(&counters->collectors[i], memory);
	}
	read_cause(&counters->cause, memory, counters->cause_addr);
	read_cause(&counters->last_cause, memory, counters->last_cause_addr);
}
