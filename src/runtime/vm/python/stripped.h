/* What a stripped file before 3.11 does not say is found in a process that runs it, once its VM has started.
 */
#pragma once

#include "runtime/vm/python/layout.h"

/**
 * Fills in what @p binary lacks, as far as it can by now.
 * @param vm Needs only its memory and layout.
 * @return How many bytes that took.
 */
size_t python_search_process(struct python_binary *binary, struct image *image, const struct python_vm *vm,
			     uint64_t bias);
