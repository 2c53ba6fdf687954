/* Which functions TurboFan inlined into WebAssembly code. V8 knows that only at calls and checks. */
#pragma once

#include "runtime/vm/v8/wasm_module.h"

/**
 * Gives each call and check in @p code, which has its bytes, the inlined functions that make it.
 * @param function_at Gives a function by its index, for the caller to drop.
 */
void v8_wasm_add_inlined_calls(const struct v8_heap *heap, const struct v8_wasm_code *found,
			       struct code *code,
			       struct function *(*function_at)(const void *context, uint32_t index),
			       const void *context);
