#include "runtime/vm/hotspot/jit/limits.h"

enum { HUGE_METHOD_LIMIT = 8000 }; // Only debug builds have an option for it.

static uint32_t number_flag(const struct hotspot_vm *vm, const char *name)
{
	uint64_t value_addr = hotspot_vm_find_flag(vm, name).value_addr;
	return value_addr ? memory_u32(vm->memory, value_addr) : 0;
}

static bool refuses_huge_methods(const struct hotspot_vm *vm)
{
	// With one tier, these releases may compile them all the same (JDK-8366118).
	if (vm->layout.jdk >= 16 && vm->layout.jdk <= 25 && !hotspot_vm_find_flag(vm, "TieredCompilation").on)
		return false;
	return hotspot_vm_find_flag(vm, "DontCompileHugeMethods").on &&
	       hotspot_vm_find_flag(vm, "UseCompiler").on;
}

const struct hotspot_jit_limits *hotspot_jit_limits(struct hotspot_vm *vm)
{
	struct hotspot_jit_limits *limits = &vm->jit_limits;
	if (!limits->is_known) {
		limits->is_known = true;
		limits->hot_inline = number_flag(vm, "FreqInlineSize");
		limits->cold_inline = number_flag(vm, "MaxInlineSize");
		if (refuses_huge_methods(vm))
			limits->compile = number_flag(vm, "HugeMethodLimit") ?: HUGE_METHOD_LIMIT;
	}
	return limits;
}
