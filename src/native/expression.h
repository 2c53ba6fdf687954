/* The DWARF expressions that call frame information uses. */
#pragma once

#include <elfutils/libdw.h>

#include "native/cfi.h"

struct expression_frame {
	const struct regs *regs;
	struct stack_reader stack;
	uint64_t cfa;
};

/** @param is_location The result is where the value is, unless the expression says otherwise; fetch it. */
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_frame *frame,
			 bool is_location, uint64_t *value_out);
