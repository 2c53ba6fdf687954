/* Says which WebAssembly function was at an address when a sample was taken. */
#pragma once

#include "code/range_cache.h"
#include "runtime/vm/v8/wasm_module.h"

#define V8_WASM_WRAPPER "[stub wasm-wrapper]"

struct v8_wasm {
	const struct v8_heap *heap;
	uint64_t space_map; // V8's; 0 until it is found.
	unsigned failed_searches;
	uint64_t next_search_ns;
	struct range_cache spaces;
	bool reuses_addresses; // One module was seen to take the place of another.
};

/* A frame of a sample. Samples come in the order of their times. */
struct v8_wasm_sighting {
	uint64_t pc, sp, time_ns;
	uint64_t read_ns; // Every read of the target is at least this new.
};

struct v8_wasm v8_wasm_make(const struct v8_heap *heap);

/** Tries to get ready with the help of a @p pc that seems to be WebAssembly's. @p image is V8's. */
void v8_wasm_search(struct v8_wasm *wasm, const struct process *process, const struct image *image,
		    uint64_t pc);

/**
 * @param code_out Borrowed until the next call. NULL if it is unsure which function that was.
 * @return Whether the pc is in a module.
 */
bool v8_wasm_find(struct v8_wasm *wasm, const struct v8_wasm_sighting *sighting, struct code **code_out);

/** Keeps its size bounded. */
void v8_wasm_sweep(struct v8_wasm *wasm, uint64_t now_ns);
void v8_wasm_deinit(struct v8_wasm *wasm);
