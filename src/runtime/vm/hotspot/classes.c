#include "runtime/vm/hotspot/classes.h"

#include "runtime/vm/hotspot/names.h"

enum { MAX_BOOT_CLASSES = 1 << 16, MAX_METHODS = 1 << 10 };

void hotspot_classes_find(const struct hotspot_vm *vm, const struct hotspot_wanted_class *wanted,
			  size_t count, uint64_t *newest)
{
	uint64_t loader = VM_GET(vm, VM_STATIC(vm, string_class), class_loader);
	uint64_t first = VM_GET(vm, loader, loader_newest_class), class = first;
	for (unsigned seen = 0; class && class != *newest && seen < MAX_BOOT_CLASSES; seen++) {
		AUTO_FREE char *name = hotspot_symbol(vm, VM_GET(vm, class, class_name));
		for (size_t i = 0; name && i < count; i++) {
			if (strcmp(name, wanted[i].name) == 0)
				*wanted[i].class_out = class;
		}
		class = VM_GET(vm, class, class_older);
	}
	*newest = first;
}

uint64_t hotspot_class_method(const struct hotspot_vm *vm, uint64_t class, const char *name)
{
	// A length, and then the pointers.
	uint64_t methods = VM_GET(vm, class, class_methods);
	for (uint64_t left = MIN(memory_u32(vm->memory, methods), MAX_METHODS); left; left--) {
		uint64_t method = memory_u64(vm->memory, methods + left * WORD);
		uint64_t body = VM_GET(vm, method, method_body);
		AUTO_FREE char *found =
			hotspot_pool_symbol(vm, VM_GET(vm, body, body_pool), VM_GET(vm, body, body_name));
		if (found && strcmp(found, name) == 0)
			return method;
	}
	return 0;
}
