#include "runtime/vm/hotspot/vm.h"

enum {
	MAX_CODE_HEAPS = 8,
	MAX_SEGMENT_SHIFT = 16,
	MAX_FLAGS = 8192,
	MAX_FLAG_NAME = 128,
	FLAG_ORIGIN_MASK = 0xf,
};

struct hotspot_vm_flag hotspot_vm_find_flag(const struct hotspot_vm *vm, const char *name)
{
	uint64_t flag = VM_STATIC(vm, flags), count = VM_STATIC(vm, flag_count);
	for (uint64_t i = 0; i < MIN(count, MAX_FLAGS); i++, flag += vm->layout.flag_size) {
		AUTO_FREE char *found = memory_string(vm->memory, VM_GET(vm, flag, flag_name), MAX_FLAG_NAME);
		if (!found || strcmp(found, name) != 0)
			continue;
		uint64_t value_addr = VM_GET(vm, flag, flag_value);
		return (struct hotspot_vm_flag){
			.value_addr = value_addr,
			.on = memory_u8(vm->memory, value_addr),
			.is_default = !(VM_GET(vm, flag, flag_origin) & FLAG_ORIGIN_MASK),
		};
	}
	return (struct hotspot_vm_flag){ 0 };
}

static void add_heap(struct hotspot_vm *vm, uint64_t address)
{
	uint64_t space = address + vm->layout.heap_memory.offset;
	struct hotspot_code_heap heap = {
		.address = address,
		.start = VM_GET(vm, space, space_start),
		.end = VM_GET(vm, space, space_end),
		.segment_map = VM_GET(vm, address + vm->layout.heap_segment_map.offset, space_start),
		.segment_shift = VM_GET(vm, address, heap_segment_shift),
	};
	if (heap.start && heap.segment_shift && heap.segment_shift <= MAX_SEGMENT_SHIFT)
		vec_push(&vm->heaps, heap);
}

bool hotspot_vm_start(struct hotspot_vm *vm)
{
	// Both of these are made after the code cache.
	uint64_t java_heap = VM_STATIC(vm, java_heap);
	vm->call_stub_return = VM_STATIC(vm, call_stub_return);
	if (!java_heap || !vm->call_stub_return)
		return false;
	memory_forget(vm->memory);

	uint64_t heaps = VM_STATIC(vm, code_heaps);
	if (vm->layout.only_code_heap.exists) {
		add_heap(vm, heaps);
	} else {
		uint64_t count = VM_GET(vm, heaps, list_length), items = VM_GET(vm, heaps, list_items);
		for (uint64_t i = 0; i < MIN(count, MAX_CODE_HEAPS); i++)
			add_heap(vm, memory_u64(vm->memory, items + i * WORD));
	}

	// The count of full collections is not described, but has always been the next member.
	vm->collections.memory = vm->memory;
	vm->collections.counts_addr = java_heap + vm->layout.collections.offset;
	hotspot_collections_poll(&vm->collections);
	vm->collections.young_free_nothing =
		hotspot_vm_find_flag(vm, "UseSerialGC").on || hotspot_vm_find_flag(vm, "UseParallelGC").on;
	vm->jvmci = hotspot_vm_find_flag(vm, "UseJVMCICompiler").on;
	return vm->heaps.count > 0;
}

const struct hotspot_code_heap *hotspot_vm_heap_at(const struct hotspot_vm *vm, uint64_t remote_addr)
{
	vec_for_each(heap, &vm->heaps) {
		if (remote_addr >= heap->start && remote_addr < heap->end)
			return heap;
	}
	return NULL;
}
