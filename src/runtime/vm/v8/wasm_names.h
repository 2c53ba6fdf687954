/* The names that a WebAssembly module's binary gives its functions. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "process/memory.h"

enum { WASM_MAX_SECTION = 64 << 20, WASM_MAX_NAME = 1000 };

/* All zeroes is an empty one. */
struct wasm_names {
	struct buffer text; // Strings, one after the other.
	struct map offset_by_index;
	char *module; // NULL if it has no name.
};

/** Whether a module begins at @p remote_addr. */
bool wasm_is_module(struct memory *memory, uint64_t remote_addr);

/**
 * Takes names from the name section, and then from the exports. What is damaged or too large gives none.
 * @return False if some of the module could not be read, so that names may be missing.
 */
bool wasm_names_read(struct wasm_names *names, struct memory *memory, uint64_t remote_addr, uint64_t size);

/** Borrowed. NULL for a function that has only its index. */
const char *wasm_names_find(const struct wasm_names *names, uint32_t index);
void wasm_names_deinit(struct wasm_names *names);
