/* One PHP in a process: where its roots are, and how its structures are laid out. */
#pragma once

#include "base/error.h"
#include "process/process.h"

#define PHP_LOOP_SYMBOL "execute_ex"

struct php_layout {
#define FIELD(name, ...) uint32_t name;
#include "runtime/vm/php/fields.def"
#undef FIELD
};

struct php_vm {
	struct memory *memory;

	// The addresses of variables.
	uint64_t globals;
	uint64_t info_index; // Which of a function's extensions is the JIT's.
	uint64_t frameless_functions, frameless_handlers; // 0 before 8.4.

	struct php_layout layout;
};

#define PHP_U8(vm, object, field) memory_u8((vm)->memory, (object) + (vm)->layout.field)
#define PHP_U32(vm, object, field) memory_u32((vm)->memory, (object) + (vm)->layout.field)
#define PHP_WORD(vm, object, field) memory_u64((vm)->memory, (object) + (vm)->layout.field)

/** Fails for a version or build that is not known. Leaves @p vm all zeroes if PHP has not yet started. */
struct error *php_vm_find(const struct process *process, const struct mapping *php, struct php_vm *vm);
