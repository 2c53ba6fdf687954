/*
 * The C++ objects that own WebAssembly's code, which is outside the heap. One map leads from each code space
 * of the process to its NativeModule, and that holds the module's binary and a WasmCode for each compilation.
 * Offsets depend on the build, so containers are found by what they hold. All are libstdc++'s.
 */
#pragma once

#include "process/process.h"
#include "runtime/vm/v8/heap.h"

struct v8_wasm_module {
	uint64_t start, end; // Of one of its code spaces.
	uint64_t object;
	uint64_t binary_field, binary, binary_size;
	uint64_t owned_code; // Its map of WasmCodes.
};

struct v8_wasm_code {
	uint64_t object, start;
	uint32_t size, index;
	enum { WASM_LIFTOFF, WASM_TURBOFAN, WASM_WRAPPER, WASM_JUMP_TABLE } kind;
	uint64_t positions; // A table, which that of the inlinings follows.
	uint32_t positions_size, inlinings_size;
};

/* The WasmCodes that V8 has listed, but not yet sorted into the map. All zeroes is an empty one. */
struct v8_wasm_backlog {
	uint64_t count, last; // How many were read, and the last of those.
	VEC(struct v8_wasm_code) codes; // By address.
};

/** Searches the variables of V8's @p mapping for the map of code spaces, of which one holds @p pc. Or 0. */
uint64_t v8_wasm_find_spaces(const struct v8_heap *heap, const struct mapping *mapping, uint64_t pc);

/** Gives the space and the module's object, */
bool v8_wasm_space_at(const struct v8_heap *heap, uint64_t spaces, uint64_t pc,
		      struct v8_wasm_module *module_out);

/** and this the rest. */
bool v8_wasm_read_module(const struct v8_heap *heap, struct v8_wasm_module *module);

/** Whether the module's object still leads to that binary. */
bool v8_wasm_has_binary(struct memory *memory, const struct v8_wasm_module *module);

bool v8_wasm_code_at(const struct v8_heap *heap, const struct v8_wasm_module *module,
		     struct v8_wasm_backlog *backlog, uint64_t pc, struct v8_wasm_code *code_out);
