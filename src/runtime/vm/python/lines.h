/* Decodes the line tables of code objects. */
#pragma once

#include "base/cursor.h"
#include "runtime/vm/python/layout.h"

/**
 * @param position That of a python_frame.
 * @return 0 if the instruction has no line.
 */
uint32_t python_line(enum python_line_format format, struct cursor table, uint32_t first_line,
		     int64_t position);
