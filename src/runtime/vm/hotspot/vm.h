/* One running JVM: what all parts of the reader share. */
#pragma once

#include "runtime/vm/hotspot/layout.h"
#include "runtime/vm/hotspot/validity.h"

enum { WORD = sizeof(uint64_t) };

/* One of the reserved ranges that the code cache is made of. */
struct code_heap {
	uint64_t address; // Of the CodeHeap object.
	uint64_t start, end;
	uint64_t segment_map;
	unsigned segment_shift;
};

/* A named stretch of the interpreter or of a blob of stubs. */
struct routine {
	uint64_t start, end;
	enum routine_role { ROUTINE_STUB, ROUTINE_METHOD_ENTRY, ROUTINE_RETURN } role;
	char *name;
	struct code *code; // Made on first use.
};

struct vm {
	struct memory *memory;
	struct layout layout;
	struct collections collections;
	VEC(struct code_heap) heaps;
	uint64_t call_stub_return; // Where Java code returns to the VM that called it.
	bool jvmci; // Its top tier is Graal, not C2.

	struct map methods; // method.c: struct method by address.
	VEC(struct blob *) blobs; // code_cache.c: by address, none overlapping.
	VEC(struct blob *) replaced_blobs; // A walk may still be using them.
	struct routines { // routines.c
		VEC(struct routine) known; // By address.
		uint64_t list_addr, newest;
		bool has_interpreter;
	} routines;
};

/* A member of the C++ object at @p object, or a static member. Each gives 0 for what cannot be read. */
#define VM_GET(vm, object, member) field_read((vm)->memory, object, (vm)->layout.member)
#define VM_STATIC(vm, member) VM_GET(vm, 0, member)

/* A boolean -XX option. */
struct vm_flag {
	uint64_t value_addr; // 0 if this JVM has no such option.
	bool on;
	bool is_default; // Nobody has set it either way.
};

struct vm_flag vm_find_flag(const struct vm *vm, const char *name);

/** Finds the code cache and the heap, once the layout is loaded. False while the JVM has yet to make them. */
bool vm_start(struct vm *vm);

/** The part of the code cache that @p remote_addr is in, or NULL. */
const struct code_heap *vm_heap_at(const struct vm *vm, uint64_t remote_addr);
