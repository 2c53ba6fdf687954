#include "runtime/vm/hotspot/jit/calls.h"

#include "runtime/vm/hotspot/bytecode.h"

/* The JVM has rewritten the operand to number an entry of the pool's cache, which keeps the first value. */
static uint16_t pool_index_of(const struct hotspot_vm *vm, uint64_t pool, uint64_t operand)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t cache = VM_GET(vm, pool, pool_cache);
	if (!cache)
		return 0;
	if (!layout->cache_calls.exists)
		return VM_GET(vm, cache + layout->cache_size + operand * layout->call_size, call_pool_index);

	// A length, and then the entries.
	uint64_t calls = VM_GET(vm, cache, cache_calls);
	return operand < memory_u32(vm->memory, calls)
		       ? VM_GET(vm, calls + WORD + operand * layout->call_size, call_pool_index)
		       : 0;
}

bool hotspot_call_read(const struct hotspot_vm *vm, const struct hotspot_method *caller, uint32_t bci,
		       struct hotspot_method_ref *callee_out)
{
	uint64_t call = caller->bytecodes + bci;
	if (bci >= caller->bytecode_size || !vm->layout.call_size ||
	    !hotspot_bytecode_names_method(memory_u8(vm->memory, call)))
		return false;
	uint16_t index = pool_index_of(vm, caller->pool, memory_u16(vm->memory, call + 1));
	return hotspot_method_ref_read(vm, caller->pool, index, callee_out);
}
