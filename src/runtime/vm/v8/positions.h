/* Turns V8's tables of source positions into the sites and spans of a struct code. */
#pragma once

#include "runtime/vm/v8/script.h"

enum { V8_OPERAND_SCALES = 3, V8_MAX_BYTECODES = 256 };

/* The size of each bytecode with its operands: plain, after Wide, and after ExtraWide. Zero if unknown. */
struct v8_bytecode_sizes {
	uint8_t by_scale[V8_OPERAND_SCALES][V8_MAX_BYTECODES];
};

/** Gives @p code, whose offsets are those of the bytecodes, the lines of a bytecode array. */
void v8_add_bytecode_lines(const struct v8_heap *heap, const struct v8_script *script, uint64_t bytecode,
			   struct code *code);

/** The same for the baseline Code @p object that was made from the array. */
void v8_add_baseline_lines(const struct v8_heap *heap, const struct v8_script *script, uint64_t bytecode,
			   uint64_t object, const struct v8_bytecode_sizes *sizes, struct code *code);

/**
 * Gives @p code the lines and inlined functions of the optimized Code @p object.
 * @return The dates of the newest script among them.
 */
struct v8_script_dates v8_add_optimized_lines(struct v8_scripts *scripts, struct v8_origin origin,
					      uint64_t object, struct code *code);

/** Gives @p code the sites of one position in the optimized Code of @p shared. @return The innermost. */
uint32_t v8_add_position(struct v8_scripts *scripts, uint64_t shared, uint64_t object, uint64_t position,
			 struct code *code);
