/* One running JVM: what all parts of the reader share. */
#pragma once

#include "code/range_cache.h"
#include "runtime/vm/hotspot/layout.h"
#include "runtime/vm/hotspot/redefinitions.h"
#include "runtime/vm/hotspot/validity.h"

enum { WORD = sizeof(uint64_t) };

/* A C++ object points past its vtable's offset and type. */
enum { VTABLE_HEADER_SIZE = 2 * WORD };

/* One of the reserved ranges that the code cache is made of. */
struct hotspot_code_heap {
	uint64_t address; // Of the CodeHeap object.
	uint64_t start, end;
	uint64_t segment_map;
	unsigned segment_shift;
};

/* A named stretch of the interpreter or of a blob of stubs. */
struct hotspot_routine {
	uint64_t start, end;
	enum routine_role { ROUTINE_STUB, ROUTINE_METHOD_ENTRY, ROUTINE_RETURN } role;
	char *name;
	struct code *code; // Made on first use.
};

struct hotspot_vm {
	struct memory *memory;
	struct hotspot_layout layout;
	struct hotspot_collections collections;
	struct hotspot_redefinitions redefinitions;
	VEC(struct hotspot_code_heap) heaps;
	uint64_t call_stub_return; // Where Java code returns to the VM that called it.
	uint64_t uncommon_trap; // What C2's code calls when a check fails; 0 until it has been seen.
	bool jvmci; // Its top tier is Graal, not C2.

	struct map methods; // method.c: struct hotspot_method by address.
	struct range_cache blobs; // code_cache.c
	struct hotspot_routines { // routines.c
		VEC(struct hotspot_routine) known; // By address.
		uint64_t list_addr, newest;
		bool has_interpreter;
		VEC(struct hotspot_routine) resumptions; // Where the interpreter's callees return to.
		struct hotspot_routine monitor_entry; // The interpreter's code for that bytecode.
	} routines;
	struct hotspot_jit_limits { // jit/limits.c
		bool is_known;
		uint32_t hot_inline, cold_inline; // The largest callee that C2 inlines.
		uint32_t compile; // The largest method that is compiled; 0 if there is no such limit.
	} jit_limits;
};

/* A member of the C++ object at @p object, or a static member. Each gives 0 for what cannot be read. */
#define VM_GET(vm, object, member) hotspot_field_read((vm)->memory, object, (vm)->layout.member)
#define VM_STATIC(vm, member) VM_GET(vm, 0, member)

/* A boolean -XX option. */
struct hotspot_vm_flag {
	uint64_t value_addr; // 0 if this JVM has no such option.
	bool on;
	bool is_default; // Nobody has set it either way.
};

struct hotspot_vm_flag hotspot_vm_find_flag(const struct hotspot_vm *vm, const char *name);

/** Finds the code cache and the heap, once the layout is loaded. False while the JVM has yet to make them. */
bool hotspot_vm_start(struct hotspot_vm *vm);

/** The part of the code cache that @p remote_addr is in, or NULL. */
const struct hotspot_code_heap *hotspot_vm_heap_at(const struct hotspot_vm *vm, uint64_t remote_addr);
