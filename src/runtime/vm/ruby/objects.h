/* Reads Ruby's objects. Each read checks the object's type, and gives 0 or NULL for anything else. */
#pragma once

#include "process/memory.h"
#include "runtime/vm/ruby/layout.h"

/* The low bits of an object's flags. Internal objects have a second type higher up. */
enum ruby_type {
	RUBY_CLASS = 0x02,
	RUBY_MODULE = 0x03,
	RUBY_STRING = 0x05,
	RUBY_ARRAY = 0x07,
	RUBY_INTERNAL = 0x1a,
	RUBY_SVAR = 0x2000 | RUBY_INTERNAL,
	RUBY_METHOD_ENTRY = 0x6000 | RUBY_INTERNAL,
	RUBY_ISEQ = 0x7000 | RUBY_INTERNAL,
};

struct ruby_vm {
	struct memory *memory;
	struct ruby_layout layout;
	uint64_t address; // Of the VM's own struct, or 0 until it is found.
	uint64_t symbols; // Likewise, of the table of all IDs.
	uint64_t shapes; // Likewise, with RUBY_IVAR_SHAPES.
};

static inline uint64_t ruby_word(const struct ruby_vm *vm, uint64_t remote_addr)
{
	return memory_u64(vm->memory, remote_addr);
}

#define RUBY_FIELD(vm, object, field) ruby_word(vm, (object) + (vm)->layout.field)

bool ruby_is(const struct ruby_vm *vm, uint64_t object, enum ruby_type type);
uint64_t ruby_array_item(const struct ruby_vm *vm, uint64_t array, uint64_t index);

/** These two are for the caller to free. A long text is cut. */
char *ruby_string(const struct ruby_vm *vm, uint64_t string);
char *ruby_id_name(const struct ruby_vm *vm, uint64_t id);

/** Looks for the table of IDs, which is not exported, in the data below @p bss_addr. */
bool ruby_find_symbols(struct ruby_vm *vm, uint64_t bss_addr);
