/*
 * Reads code objects. Their addresses are reused, and so are those of their strings, so one is known only by
 * what it says. Its stamp is a hash of that, and proves later whether an object is still the same.
 */
#pragma once

#include "runtime/vm/python/lines.h"
#include "runtime/vm/python/qualified_names.h"

struct python_code {
	struct function *function;
	size_t line_table_size;
	uint8_t line_table[];
};

/* All zeroes is an empty one. */
struct python_codes {
	struct cache by_stamp;
	size_t bytes;
	uint64_t code_type;
	struct python_qualifier qualifier;
};

/** @param position As in a frame. */
static inline uint32_t python_code_line(const struct python_code *code, const struct python_vm *vm,
					int64_t position)
{
	return python_line(vm->layout.line_format, cursor_over(code->line_table, code->line_table_size),
			   code->function->line, position);
}

bool python_has_code(struct python_codes *codes, const struct python_vm *vm,
		     const struct python_frame *frame);

/** 0 if @p frame has no code object, or one that cannot be read. */
uint64_t python_code_stamp(struct python_codes *codes, const struct python_vm *vm,
			   const struct python_frame *frame);

/** The object that had @p stamp, until the next call. NULL if it is unknown, and has left the frame. */
const struct python_code *python_code_find(struct python_codes *codes, const struct python_vm *vm,
					   const struct python_frame *frame, uint64_t stamp);

/** Forgets what has not been sampled for a while. */
void python_codes_expire(struct python_codes *codes, uint64_t now_ns);
void python_codes_deinit(struct python_codes *codes);
