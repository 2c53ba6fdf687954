/* An ELF object that a JIT made in memory, whose sections say where they were loaded. */
#pragma once

#include "code/code.h"

/**
 * Shows @p visit each function, with its lines and unwind data but not its bytes, which in the object
 * are unrelocated. Takes @p bytes, from xmalloc, over.
 * @return False if it is no such object.
 */
bool jit_object_read(uint8_t *bytes, size_t size, void (*visit)(void *context, struct code *code),
		     void *context);
