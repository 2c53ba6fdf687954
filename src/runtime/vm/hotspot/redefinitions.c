#include "runtime/vm/hotspot/redefinitions.h"

#include "runtime/vm/hotspot/vm.h"

/* Earlier ones leave old methods to the next collection. */
enum { FIRST_JDK_TO_FREE_AT_ONCE = 12 };

void hotspot_redefinitions_init(struct hotspot_vm *vm, struct image *libjvm, uint64_t bias)
{
	struct symbol count;
	if (!image_find_symbol(libjvm, "_ZN11JvmtiExport19_redefinition_countE", true, &count))
		return;
	vm->redefinitions.count_addr = bias + count.elf_vaddr;
	hotspot_redefinitions_poll(vm);
}

void hotspot_redefinitions_poll(struct hotspot_vm *vm)
{
	struct hotspot_redefinitions *seen = &vm->redefinitions;
	uint64_t count;
	if (!seen->count_addr || !memory_read_uncached(vm->memory, seen->count_addr, &count, sizeof(count)) ||
	    count == seen->count)
		return;
	uint64_t now_ns = memory_now_ns(vm->memory);
	seen->last_but_one_ns = count == seen->count + 1 ? seen->last_ns : now_ns;
	seen->last_ns = now_ns;
	seen->count = count;
}

uint64_t hotspot_redefinitions_before_batch(struct hotspot_vm *vm)
{
	struct hotspot_redefinitions *seen = &vm->redefinitions;
	if (seen->batch_epoch == memory_epoch(vm->memory))
		return seen->batch_count;
	hotspot_redefinitions_poll(vm);
	// Without the count, an agent that is able to redefine is taken to have done so once in each batch.
	if (!seen->count_addr && vm->layout.jdk >= FIRST_JDK_TO_FREE_AT_ONCE)
		seen->count += VM_STATIC(vm, can_redefine) != 0;
	seen->batch_epoch = memory_epoch(vm->memory);
	return seen->batch_count = seen->count;
}
