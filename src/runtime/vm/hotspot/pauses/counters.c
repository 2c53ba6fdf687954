#include "runtime/vm/hotspot/pauses/counters.h"

enum { MAX_COUNTERS = 2048, MAX_NAME = 64 };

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

bool hotspot_counters_are_ready(const struct hotspot_vm *vm)
{
	uint64_t start = VM_STATIC(vm, counters);
	return !start || memory_u8(vm->memory, start + offsetof(struct counters_header, is_ready));
}

static uint64_t find(const struct hotspot_vm *vm, const char *name)
{
	uint64_t at = VM_STATIC(vm, counters);
	struct counters_header all;
	size_t size = strlen(name) + 1;
	if (!at || size > MAX_NAME || !memory_read(vm->memory, at, &all, sizeof(all)))
		return 0;
	at += all.first_offset;
	struct counter_header counter;
	for (uint32_t left = MIN(all.count, MAX_COUNTERS);
	     left && memory_read(vm->memory, at, &counter, sizeof(counter)); left--, at += counter.size) {
		char found[MAX_NAME];
		if (memory_read(vm->memory, at + counter.name_offset, found, size) &&
		    memcmp(found, name, size) == 0)
			return at + counter.value_offset;
	}
	return 0;
}

uint64_t hotspot_counter_address(const struct hotspot_vm *vm, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *name = xvasprintf(format, args);
	va_end(args);
	return find(vm, name);
}
